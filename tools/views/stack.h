// `calltape stack`: the stack of each thread at a crash or a snapshot.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/stacks/process_stacks.h"
#include "tools/views/query.h"

namespace calltape {

struct ShownThread {
  ProcessId process;
  const KnownThread& known;
  bool crashed;
  ThreadStack stack;
  std::vector<SeenCall> last_calls;

  // Whether the last calls are from after the stack was saved.
  [[nodiscard]] bool calls_came_later() const {
    return !last_calls.empty() && known.saved != nullptr && known.saved->facts.known_registers() != 0 &&
           last_calls.front().call.begin_ns > known.saved->saved_ns.value_or(INT64_MAX);
  }
};

// Takes each process, and then its threads.
class StackPrinter {
 public:
  virtual ~StackPrinter() = default;
  virtual void begin_process(const Process& /*process*/) {}
  virtual void add_thread(const ShownThread& thread) = 0;
  virtual void finish(const std::vector<std::string>& binary_problems) = 0;
};

// `picks_threads` says that the command line chose some.
std::unique_ptr<StackPrinter> make_text_stack_printer(const Query& query, bool picks_threads);
std::unique_ptr<StackPrinter> make_json_stack_printer(const Query& query);

// A call that is open has no result yet.
inline CallValues arguments_of(const CallValues& values) {
  return {values.arguments, std::nullopt, values.variadic};
}

std::string name_or_address(const FrameName& name);

}  // namespace calltape
