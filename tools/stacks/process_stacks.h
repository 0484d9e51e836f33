// The stacks of the threads of one process: unwound where that can be done, and else from the events.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/calls/saved_stacks.h"
#include "tools/stacks/whole_stack.h"

namespace calltape {

// A thread that has events, a saved stack, or both.
struct KnownThread {
  uint32_t tid;
  std::string name;
  ThreadId recorded = kNone;
  const SavedThread* saved = nullptr;
};

// Those that were alive at a crash or snapshot or, if nothing was saved, all that have events.
std::vector<KnownThread> known_threads(const Catalog& catalog, std::span<const ThreadId> recorded,
                                       const SavedStacks& saved);

struct ThreadStack {
  std::vector<SeenCall> open_calls;
  std::vector<StackFrame> frames;  // Innermost first. They refer to the calls above, and to the unwinder.
  std::string why_incomplete;      // A phrase, or empty.
};

class ProcessUnwinder {
 public:
  ProcessUnwinder(const Catalog& catalog, const DisplayNames& names, NameStyle style,
                  unwind::Binaries& binaries, ProcessId process, const SavedStacks& saved);

  ThreadStack stack_of(const KnownThread& thread, const LastCalls& calls);

 private:
  [[nodiscard]] std::string why_no_registers(const KnownThread& thread) const;

  const Catalog& catalog_;
  const Process& process_;
  std::vector<unwind::Mapping> mappings_;
  unwind::AddressSpace space_;
  FrameNames names_;
};

}  // namespace calltape
