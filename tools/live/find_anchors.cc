#include "tools/live/find_anchors.h"

#include <algorithm>
#include <stdexcept>

namespace calltape {

std::vector<runtime::Anchor> find_anchors(const Memory& memory) {
  using runtime::Anchor;
  constexpr size_t kPlacesAtOnce = 2048;
  std::vector<Anchor> anchors;
  std::vector<Anchor> buffer(kPlacesAtOnce);
  bool has_runtime = false;
  bool foreign = false;
  for (const auto [begin, end] : memory.data_regions()) {
    for (uint64_t address = begin; address < end && end - address >= sizeof(Anchor);) {
      const std::span places(buffer.data(), std::min(kPlacesAtOnce, (end - address) / sizeof(Anchor)));
      if (!memory.read_bytes(address, std::as_writable_bytes(places))) break;
      for (const Anchor& place : places) {
        const bool in_place = reinterpret_cast<uintptr_t>(place.self) == address;
        address += sizeof(Anchor);
        if (place.magic != Anchor::kMagic) continue;
        const bool is_foreign = place.machine != Anchor::kThisMachine && place.machine != 0;
        foreign |= is_foreign;
        if (is_foreign || (!in_place && place.self != nullptr)) continue;
        has_runtime = true;
        if (in_place && place.version != Anchor::kVersion) {
          throw std::runtime_error(memory.name() +
                                   " was built by another version of calltape; use that one, or rebuild it");
        }
        if (in_place && place.process != nullptr) anchors.push_back(place);
      }
    }
  }
  if (!anchors.empty()) return anchors;
  if (foreign) {
    throw std::runtime_error(
        memory.name() +
        " runs under an emulator or is for another processor, so it cannot be reached from outside; the "
        "program can call calltape_snapshot(), calltape_start() and calltape_stop()");
  }
  throw std::runtime_error(memory.name() + (has_runtime
                                                ? " has not started recording, or is setuid"
                                                : " is not a traced program; build it with `calltape cc`"));
}

}  // namespace calltape
