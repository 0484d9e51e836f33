#include "tools/calls/saved_stacks.h"

#include "runtime/core/word.h"

namespace calltape {
namespace {

void add_memory(std::map<uint64_t, std::string>& memory, const proto::StackCopy& copy) {
  const auto after = memory.lower_bound(copy.address());
  const auto before = after != memory.begin() ? std::prev(after) : after;
  if (before != after && before->first + before->second.size() == copy.address()) {
    before->second += copy.contents();
  } else {
    memory.emplace(copy.address(), copy.contents());
  }
}

}  // namespace

SavedStacks read_saved_stacks(const TapeReader& file, std::span<const uint64_t> offsets,
                              const TickScale& scale) {
  SavedStacks saved;
  std::map<uint32_t, size_t> indexes;  // By tid.
  for (const uint64_t offset : offsets) {
    proto::Packet packet;
    if (!file.read(offset, packet)) continue;
    if (packet.has_mapping()) {
      saved.mappings.push_back(packet.mapping());
    } else if (packet.has_stack()) {
      const auto [entry, added] = indexes.try_emplace(packet.stack().tid(), saved.threads.size());
      if (added) saved.threads.emplace_back();
      const uint64_t ticks = packet.stack().ticks() & runtime::kTickMask;
      saved.threads[entry->second] = {
          packet.stack(), ticks != 0 ? std::optional(scale.ns(ticks)) : std::nullopt, {}};
    } else if (const auto entry = indexes.find(packet.stack_copy().tid()); entry != indexes.end()) {
      add_memory(saved.threads[entry->second].memory, packet.stack_copy());
    }
  }
  return saved;
}

}  // namespace calltape
