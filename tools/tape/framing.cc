#include "tools/tape/framing.h"

#include <google/protobuf/io/coded_stream.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace calltape {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr uint32_t kWireTypeMask = 7;
constexpr uint32_t kLengthDelimited = 2;
constexpr uint32_t kPacketKey = proto::Tape::kPacketFieldNumber << 3 | kLengthDelimited;
constexpr size_t kChecksumBytes = 5;

CodedInputStream stream_over(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
}

uint32_t checksum_of(std::string_view content) { return XXH32(content.data(), content.size(), 0); }

}  // namespace

std::string frame(const proto::Packet& packet) {
  const std::string content = packet.SerializeAsString();
  proto::Packet checksum;
  checksum.set_checksum(checksum_of(content));
  std::array<uint8_t, kFrameStartBytes> prefix = {kPacketKey};
  uint8_t* end = CodedOutputStream::WriteVarint64ToArray(content.size() + kChecksumBytes, &prefix[1]);
  return std::string(prefix.data(), end) + content + checksum.SerializeAsString();
}

std::optional<uint64_t> framed_size(std::string_view start) {
  CodedInputStream stream = stream_over(start.substr(0, kFrameStartBytes));
  uint64_t packet_size = 0;
  uint64_t content_size = 0;
  if (stream.ReadTag() != kPacketKey || !stream.ReadVarint64(&packet_size)) return std::nullopt;
  const uint64_t packet_start = stream.CurrentPosition();
  if ((stream.ReadTag() & kWireTypeMask) != kLengthDelimited || !stream.ReadVarint64(&content_size))
    return std::nullopt;
  const bool fits_protobuf = packet_size < INT32_MAX - kFrameStartBytes && content_size < packet_size;
  const uint64_t size = packet_start + packet_size;
  if (!fits_protobuf || stream.CurrentPosition() + content_size + kChecksumBytes != size) return std::nullopt;
  return size;
}

bool unframe(std::string_view framed, proto::Packet& packet) {
  CodedInputStream stream = stream_over(framed);
  uint64_t size = 0;
  if (stream.ReadTag() != kPacketKey || !stream.ReadVarint64(&size) || size < kChecksumBytes) return false;
  const std::string_view bytes = framed.substr(stream.CurrentPosition());
  return bytes.size() == size && packet.ParseFromArray(bytes.data(), static_cast<int>(size)) &&
         packet.has_checksum() && packet.checksum() == checksum_of(bytes.substr(0, size - kChecksumBytes));
}

}  // namespace calltape
