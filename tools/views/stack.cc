#include "tools/views/stack.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "tools/calls/saved_stacks.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

struct ProcessThreads {
  ProcessId id;
  SavedStacks saved;
  std::vector<KnownThread> threads = {};
};

class StackView {
 public:
  StackView(Query& query, const StackOptions& options)
      : query_(query),
        catalog_(query.catalog()),
        options_(options),
        calls_(catalog_.threads.size(), options.last),
        binaries_({.folders = options.binary_folders}) {}

  void run() {
    const std::vector<ProcessThreads> processes = read();
    const std::unique_ptr<StackPrinter> printer =
        options_.view.json ? make_json_stack_printer(query_)
                           : make_text_stack_printer(query_, !options_.threads.empty());
    for (const ProcessThreads& process : processes) show(process, *printer);
    printer->finish(binaries_.problems());
    std::ranges::for_each(binaries_.problems(), print_warning);
  }

 private:
  // Those that crashed come first. Those that merely exited count only if there is nothing else.
  std::vector<ProcessThreads> read() {
    std::vector<std::vector<ThreadId>> recorded(catalog_.processes.size());
    for (ThreadId id = 0; id < catalog_.threads.size(); ++id)
      recorded[catalog_.threads[id].process].push_back(id);
    std::vector<ProcessThreads> processes;
    processes.reserve(recorded.size());
    for (ProcessId id = 0; id < recorded.size(); ++id) {
      ProcessThreads& process = processes.emplace_back(ProcessThreads{id, query_.trace().saved_stacks(id)});
      process.threads = known_threads(catalog_, recorded[id], process.saved);
      for (const KnownThread& thread : process.threads) {
        if (thread.recorded != kNone && thread.saved != nullptr && thread.saved->saved_ns &&
            thread.saved->facts.known_registers() != 0) {
          calls_.set_limit(thread.recorded, *thread.saved->saved_ns);
        }
      }
    }
    query_.read_unfiltered(calls_);
    const auto rank = [&](const ProcessThreads& process) {
      const Ending& ending = catalog_.processes[process.id].ending;
      if (ending.kind == Ending::Kind::kSignal) return process.saved.threads.empty() ? 1 : 0;
      return ending.kind == Ending::Kind::kExited || ending.kind == Ending::Kind::kExec ? 3 : 2;
    };
    std::ranges::sort(processes, {},
                      [&](const ProcessThreads& process) { return std::pair(rank(process), process.id); });
    if (!processes.empty() && rank(processes.front()) != 3)
      std::erase_if(processes, [&](const ProcessThreads& process) { return rank(process) == 3; });
    for (ProcessThreads& process : processes) {
      std::erase_if(process.threads, [&](const KnownThread& thread) { return !is_wanted(thread); });
      std::ranges::sort(process.threads, {}, [&](const KnownThread& thread) {
        return std::tuple(!has_crashed(process.id, thread), thread.recorded, thread.tid);
      });
    }
    return processes;
  }

  [[nodiscard]] bool is_wanted(const KnownThread& thread) const {
    if (thread.recorded != kNone && catalog_.threads[thread.recorded].deleted) return false;
    return options_.threads.empty() || std::ranges::any_of(options_.threads, [&](const std::string& pattern) {
             return thread_matches(pattern, thread.tid, thread.name);
           });
  }

  [[nodiscard]] bool has_crashed(ProcessId process, const KnownThread& thread) const {
    const Ending& ending = catalog_.processes[process].ending;
    return thread.saved != nullptr ? thread.saved->facts.crashed()
                                   : ending.kind == Ending::Kind::kSignal && ending.thread == thread.recorded;
  }

  void show(const ProcessThreads& process, StackPrinter& printer) {
    ProcessUnwinder unwinder(catalog_, query_.names(),
                             options_.view.full_names ? NameStyle::kFull : NameStyle::kShort, binaries_,
                             process.id, process.saved);
    printer.begin_process(catalog_.processes[process.id]);
    for (const KnownThread& thread : process.threads) {
      ThreadStack stack = unwinder.stack_of(thread, calls_);
      if (stack.frames.empty() && thread.saved == nullptr) continue;  // It has ended.
      printer.add_thread(
          {process.id, thread, has_crashed(process.id, thread), std::move(stack),
           thread.recorded != kNone ? calls_.latest(thread.recorded) : std::vector<SeenCall>()});
    }
  }

  Query& query_;
  const Catalog& catalog_;
  const StackOptions& options_;
  LastCalls calls_;
  unwind::Binaries binaries_;
};

}  // namespace

std::string name_or_address(const FrameName& name) {
  if (!name.name.empty()) return name.name;
  const std::string binary = name.binary.substr(name.binary.rfind('/') + 1);
  return fmt::format("{}{}{:#x}", binary, binary.empty() ? "" : "+", name.address.value_or(0));
}

void show_stacks(StackOptions options) {
  options.view.library_calls = true;
  Query::run(options.view, Untraced::kAll, [&](Query& query) { StackView(query, options).run(); });
}

}  // namespace calltape
