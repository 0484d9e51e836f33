#include "runtime/core/packet_writer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace calltape::runtime {
namespace {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLength = 2, kFixed32 = 5 };

// A field's key and its number or length.
class Prefix {
 public:
  Prefix() = default;
  Prefix(uint32_t number, WireType type, uint64_t value) {
    add_varint(number << 3 | static_cast<uint32_t>(type));
    if (type == WireType::kFixed64 || type == WireType::kFixed32) {
      for (int shift = 0; shift < (type == WireType::kFixed64 ? 64 : 32); shift += 8) add(value >> shift);
    } else {
      add_varint(value);
    }
  }

  [[nodiscard]] Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  void add(uint64_t byte) { bytes_[size_++] = static_cast<std::byte>(byte); }

  void add_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) add(value | 0x80);
    add(value);
  }

  std::array<std::byte, 15> bytes_{};
  uint8_t size_ = 0;
};

}  // namespace

uint64_t image_id(Bytes sites, Bytes notes) {
  return XXH64(sites.data(), sites.size(), XXH64(notes.data(), notes.size(), 0));
}

class PacketWriter::Field {
 public:
  Field(uint32_t number, std::optional<uint64_t> value)
      : prefix_(value ? Prefix(number, WireType::kVarint, *value) : Prefix()) {}
  Field(uint32_t number, Bytes first, Bytes second = {})
      : prefix_(number, WireType::kLength, first.size() + second.size()), first_(first), second_(second) {}
  Field(uint32_t number, std::string_view text) : Field(number, std::as_bytes(std::span(text))) {}

  static Field id(uint32_t number, uint64_t value) {
    return Field(Prefix(number, WireType::kFixed64, value));
  }

  [[nodiscard]] std::array<Bytes, 3> pieces() const { return {prefix_.bytes(), first_, second_}; }

 private:
  explicit Field(Prefix prefix) : prefix_(prefix) {}

  Prefix prefix_;
  Bytes first_;
  Bytes second_;
};

void PacketWriter::packet(uint32_t number, std::initializer_list<Field> fields) {
  constexpr uint32_t kPacketField = 1;
  constexpr uint32_t kChecksumField = 15;
  constexpr size_t kChecksumBytes = 5;
  ++packets_;
  size_t size = 0;
  for (const Field& field : fields) {
    for (const Bytes piece : field.pieces()) size += piece.size();
  }
  const Prefix content(number, WireType::kLength, size);
  write(Prefix(kPacketField, WireType::kLength, content.bytes().size() + size + kChecksumBytes).bytes());

  XXH32_state_t checksum;
  XXH32_reset(&checksum, 0);
  const auto write_checked = [&](Bytes bytes) {
    if (bytes.empty()) return;
    XXH32_update(&checksum, bytes.data(), bytes.size());
    write(bytes);
  };
  write_checked(content.bytes());
  for (const Field& field : fields) {
    for (const Bytes piece : field.pieces()) write_checked(piece);
  }
  write(Prefix(kChecksumField, WireType::kFixed32, XXH32_digest(&checksum)).bytes());
}

void PacketWriter::header() { packet(1, {{1, kTapeMagic}, {2, kTapeVersion}}); }

void PacketWriter::clock(const ClockReading& reading) {
  packet(2, {{1, reading.ticks}, {2, reading.monotonic_ns}, {3, reading.unix_ns}});
}

void PacketWriter::process(const ProcessFacts& facts) {
  packet(3, {Field::id(1, facts.id),
             {2, facts.pid},
             Field::id(3, facts.parent),
             {4, facts.command},
             {5, facts.exact},
             {6, facts.flight_recorder},
             {7, facts.flight_recorder}});
}

void PacketWriter::image(const ImageFacts& facts) {
  packet(4, {Field::id(1, facts.id),
             {2, facts.path},
             {3, facts.sites.size()},
             {5, facts.sites, facts.notes},
             {6, facts.sites_address},
             {7, facts.executable},
             {8, static_cast<uint16_t>(facts.processor.machine)},
             {9, facts.processor.pointer_bytes},
             {10, facts.processor.big_endian}});
}

void PacketWriter::load(uint64_t process, uint64_t image, uint32_t base) {
  packet(5, {Field::id(1, process), Field::id(2, image), {3, base}});
}

void PacketWriter::target(uint64_t process, uint32_t index, std::string_view object, uint64_t fingerprint,
                          uint64_t address, std::string_view name) {
  packet(
      6,
      {Field::id(1, process), {2, index}, {3, object}, {4, address}, {5, name}, Field::id(6, fingerprint)});
}

void PacketWriter::events(uint64_t process, const ChunkHeader& header, std::span<const Word> words) {
  packet(7, {Field::id(1, process),
             {2, header.thread},
             {3, header.tid},
             {4, std::string_view(header.thread_name.data())},
             {5, header.sequence},
             {6, 1},
             {7, header.ticks},
             {8, header.lost_before},
             Field::id(9, header.parent_process),
             {10, header.parent_thread},
             {11, header.fork_ticks},
             {13, std::as_bytes(words)}});
}

void PacketWriter::ending(uint64_t process, const EndingFacts& facts) {
  packet(8, {Field::id(1, process),
             {2, facts.thread},
             {3, facts.status},
             {4, facts.signal},
             {5, facts.ticks},
             {6, facts.running}});
}

void PacketWriter::switched_off(uint64_t process, uint64_t off_since) {
  if (off_since != 0)
    packet(
        12,
        {Field::id(1, process), {2, off_since & kTickMask}, {3, (off_since & kSomeFunctionsWereOff) != 0}});
}

void PacketWriter::loss(LossCause cause, uint64_t events) {
  if (events != 0) packet(9, {{1, static_cast<uint64_t>(cause)}, {2, events}});
}

void PacketWriter::mapping(uint64_t process, const MappingFacts& facts) {
  packet(16, {Field::id(1, process),
              {2, facts.begin},
              {3, facts.end},
              {4, facts.file_offset},
              {5, facts.path},
              {6, facts.build_id},
              {7, facts.image}});
}

void PacketWriter::stack(uint64_t process, const StackFacts& facts) {
  packet(17, {Field::id(1, process),
              {2, facts.tid},
              {3, facts.thread_name},
              {4, facts.processor},
              {5, std::as_bytes(facts.registers)},
              {6, facts.known_registers},
              {7, facts.ticks},
              {8, facts.crashed},
              {9, facts.fault_address},
              {10, facts.running}});
}

void PacketWriter::stack_copy(uint64_t process, uint32_t tid, uint64_t address, Bytes contents) {
  packet(18, {Field::id(1, process), {2, tid}, {3, address}, {4, contents}});
}

void PacketWriter::trailer() { packet(10, {{1, packets_}}); }

}  // namespace calltape::runtime
