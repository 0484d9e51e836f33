#include "tools/stacks/process_stacks.h"

#include <algorithm>
#include <map>

#include "runtime/port/linux/crash.h"

namespace calltape {
namespace {

std::vector<unwind::Mapping> mappings_in(const SavedStacks& saved) {
  std::vector<unwind::Mapping> mappings;
  mappings.reserve(saved.mappings.size());
  for (const proto::Mapping& mapping : saved.mappings) {
    mappings.push_back({mapping.begin(), mapping.end(), mapping.file_offset(), std::nullopt, mapping.path(),
                        mapping.build_id(), mapping.image()});
  }
  return mappings;
}

unwind::Processor processor_of(const SavedStacks& saved) {
  return static_cast<unwind::Processor>(saved.threads.empty() ? 0 : saved.threads.front().facts.processor());
}

unwind::Stack unwind_saved(const unwind::AddressSpace& space, const SavedThread& saved,
                           std::span<const unwind::Anchor> anchors) {
  unwind::Registers registers;
  for (int number = 0; number < std::min<int>(saved.facts.registers_size(), unwind::Registers::kCount);
       ++number) {
    if ((saved.facts.known_registers() >> number & 1) != 0)
      registers.set(number, saved.facts.registers(number));
  }
  std::vector<unwind::MemoryBlock> memory;
  memory.reserve(saved.memory.size());
  for (const auto& [address, contents] : saved.memory)
    memory.push_back({address, std::as_bytes(std::span(contents))});
  return unwind::unwind(space, {registers, memory, anchors});
}

}  // namespace

std::vector<KnownThread> known_threads(const Catalog& catalog, std::span<const ThreadId> recorded,
                                       const SavedStacks& saved) {
  std::vector<KnownThread> threads;
  std::map<uint32_t, ThreadId> by_tid;  // Of the threads that had a tid, the last.
  for (const ThreadId id : recorded) {
    const Thread& thread = catalog.threads[id];
    by_tid[thread.tid] = id;
    if (saved.threads.empty()) threads.push_back({thread.tid, thread.name, id});
  }
  for (const SavedThread& thread : saved.threads) {
    const auto entry = by_tid.find(thread.facts.tid());
    const ThreadId id = entry != by_tid.end() ? entry->second : kNone;
    threads.push_back({thread.facts.tid(),
                       id != kNone ? catalog.threads[id].name : thread.facts.thread_name(), id, &thread});
  }
  return threads;
}

ProcessUnwinder::ProcessUnwinder(const Catalog& catalog, const DisplayNames& names, NameStyle style,
                                 unwind::Binaries& binaries, ProcessId process, const SavedStacks& saved)
    : catalog_(catalog),
      process_(catalog.processes[process]),
      mappings_(mappings_in(saved)),
      space_(binaries, processor_of(saved)),
      names_(catalog, names, style, space_, mappings_) {
  for (const unwind::Mapping& mapping : mappings_) space_.map(mapping);
}

std::string ProcessUnwinder::why_no_registers(const KnownThread& thread) const {
  if (const SavedThread* saved = thread.saved) {
    return saved->facts.running()
               ? "it was running, and its registers could not be read without disturbing it"
               : "its registers could not be read";
  }
  if (process_.ending.kind == Ending::Kind::kExited || process_.ending.kind == Ending::Kind::kExec)
    return "registers are saved only at a crash or a snapshot";
  const bool can_unwind = std::ranges::any_of(catalog_.modules, [](const Module& module) {
    return unwind::perf_register_mask(module.processor.machine) != 0;
  });
  const bool missed = can_unwind && !process_.flight_recorder && process_.ending.thread == thread.recorded &&
                      process_.ending.kind == Ending::Kind::kSignal &&
                      runtime::is_fault(process_.ending.code.value_or(0));
  return missed ? "no registers were saved; `calltape record --crash-stacks` gives the rest"
                : "no registers were saved";
}

ThreadStack ProcessUnwinder::stack_of(const KnownThread& thread, const LastCalls& calls) {
  ThreadStack stack;
  size_t certain = 0;
  if (thread.recorded != kNone) {
    stack.open_calls = calls.open_calls(thread.recorded);
    certain = catalog_.threads[thread.recorded].last_stack.size();
  }
  const OpenCalls open(catalog_, names_, stack.open_calls, certain);
  const unwind::Stack unwound =
      thread.saved != nullptr && thread.saved->facts.known_registers() != 0
          ? unwind_saved(space_, *thread.saved, open.anchors())
          : unwind::Stack{{}, unwind::Stop::kNoMethod, why_no_registers(thread), {}};
  stack.frames = open.join(unwound);
  stack.why_incomplete = unwound.gaps.empty() ? unwound.reason : unwound.gaps.front();
  return stack;
}

}  // namespace calltape
