// Encodes the packets of proto/calltape.proto without libprotobuf, a heap or a buffer.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "runtime/core/chunk.h"
#include "runtime/core/processor.h"
#include "runtime/core/records.h"

namespace calltape::runtime {

inline constexpr std::string_view kTapeMagic = "calltape";
inline constexpr uint32_t kTapeVersion = 1;

inline constexpr uint64_t kSomeFunctionsWereOff = uint64_t{1} << 63;

enum class LossCause : uint8_t { kNoMemory = 1, kOldThreads = 2, kTooEarly = 3, kOtherVersion = 5 };

struct ClockReading {
  uint64_t ticks;
  uint64_t monotonic_ns;
  uint64_t unix_ns;
};

struct ProcessFacts {
  uint64_t id;
  uint32_t pid;
  uint64_t parent;
  std::string_view command;
  bool exact;
  bool flight_recorder;
};

struct ImageFacts {
  uint64_t id = 0;
  std::string_view path;
  Bytes sites;
  Bytes notes;
  uint64_t sites_address = 0;
  bool executable = false;
  Processor processor = kThisProcessor;
};

// The id of the Image that has these records.
uint64_t image_id(Bytes sites, Bytes notes);

struct EndingFacts {
  uint32_t thread = 0;
  std::optional<uint32_t> status;
  uint32_t signal = 0;
  uint64_t ticks = 0;
  bool running = false;
};

struct MappingFacts {
  uint64_t begin;
  uint64_t end;
  uint64_t file_offset;
  std::string_view path;
  Bytes build_id;
  Bytes image;
};

struct StackFacts {
  uint32_t tid = 0;
  std::string_view thread_name;
  uint16_t processor = 0;
  std::span<const uint64_t> registers;  // Little-endian.
  uint64_t known_registers = 0;
  uint64_t ticks = 0;
  bool crashed = false;
  std::optional<uint64_t> fault_address;
  bool running = false;
};

// Each function writes the packet that it is named after.
class PacketWriter {
 public:
  void header();
  void trailer();
  void clock(const ClockReading& reading);
  void process(const ProcessFacts& facts);
  void image(const ImageFacts& facts);
  void load(uint64_t process, uint64_t image, uint32_t base);
  void target(uint64_t process, uint32_t index, std::string_view object, uint64_t fingerprint,
              uint64_t address, std::string_view name);
  // The words are as they lie in a chunk.
  void events(uint64_t process, const ChunkHeader& header, std::span<const Word> words);
  void ending(uint64_t process, const EndingFacts& facts);
  // Takes the ticks, plus kSomeFunctionsWereOff. Writes nothing for 0.
  void switched_off(uint64_t process, uint64_t off_since);
  void loss(LossCause cause, uint64_t events);
  void mapping(uint64_t process, const MappingFacts& facts);
  void stack(uint64_t process, const StackFacts& facts);
  void stack_copy(uint64_t process, uint32_t tid, uint64_t address, Bytes contents);

 protected:
  ~PacketWriter() = default;

 private:
  class Field;

  virtual void write(Bytes bytes) = 0;
  void packet(uint32_t number, std::initializer_list<Field> fields);

  uint64_t packets_ = 0;
};

}  // namespace calltape::runtime
