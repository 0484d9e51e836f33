// The small packets that the recorder makes itself, and those that the runtime encodes.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/packet_writer.h"

namespace calltape {

using PacketHandler = std::function<void(proto::Packet)>;

// Decodes packets as their bytes arrive: from a traced process, or from the functions of its base class.
class PacketDecoder final : public runtime::PacketWriter {
 public:
  explicit PacketDecoder(PacketHandler handler) : handler_(std::move(handler)) {}

  void write(runtime::Bytes bytes) override;

 private:
  PacketHandler handler_;
  std::string waiting_;
};

// A PacketDecoder that appends to `packets`.
PacketDecoder collect_into(std::vector<proto::Packet>& packets);

// Of an image that is not compressed. Protobuf's strings are on the heap, and so aligned, if they hold a
// record.
inline runtime::Bytes sites_of(const proto::Image& image) {
  return std::as_bytes(std::span(std::string_view(image.records()).substr(0, image.sites_size())));
}

// Compresses its records, unless that has been done.
void compress_image(proto::Image& image);

// Looks up the names that are missing, in the files that hold the targets.
void name_targets(std::vector<proto::Target>& targets);

}  // namespace calltape
