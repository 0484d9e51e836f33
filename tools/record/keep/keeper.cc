#include "tools/record/keep/keeper.h"

#include "tools/record/output/packets.h"

namespace calltape {

std::vector<proto::Packet> Present::closing_packets() const {
  std::vector<proto::Packet> packets = losses;
  packets.insert(packets.end(), stacks.begin(), stacks.end());
  PacketDecoder add = collect_into(packets);
  for (const LiveProcess& process : processes) {
    if (!process.exiting) add.ending(process.id, {0, std::nullopt, 0, ticks, true});
    add.switched_off(process.id, process.off_since);
  }
  return packets;
}

}  // namespace calltape
