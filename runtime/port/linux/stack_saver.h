// Writes the packets from which `calltape stack` unwinds: mappings, registers and copies of stacks. It serves
// a process that saves itself, in a signal handler too, and the tool when that looks into a process or a
// core.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/registers.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

struct Region {
  uintptr_t begin;
  uintptr_t end;
  uint64_t file_offset;
  bool readable;
  bool executable;
  std::string_view path;
  bool writable = false;
  bool shared = false;
  uint64_t inode = 0;
};

// The memory of a process.
class StackSource {
 public:
  // Returns false unless all of the bytes are there.
  [[nodiscard]] virtual bool read(uintptr_t address, std::span<std::byte> out) const = 0;

  std::span<const Region> regions;  // By address.
  // The value of AT_RANDOM. From there up, the first thread's stack holds that seed and the environment.
  uintptr_t main_stack_end = 0;

 protected:
  ~StackSource() = default;
};

// As getauxval(), for the auxiliary vector of any process.
uintptr_t auxiliary_value(Bytes auxiliary_vector, uintptr_t type);

class StackSaver {
 public:
  // How much is copied of a stack. One without a guard may lie in the heap, where its end cannot be told.
  static constexpr size_t kCrashedBytes = 16 << 20;
  static constexpr size_t kOtherBytes = 1 << 20;
  static constexpr size_t kUnguardedBytes = 128 << 10;

  StackSaver(PacketWriter& packets, uint64_t process);

  // Those of code, each with the build id that it has in memory.
  void write_mappings(const StackSource& source);

  // Takes the registers and copies the stack, in place of what it held. If that is an alternate signal stack,
  // it copies the interrupted one too.
  void take(const StackSource& source, const Registers& registers, bool crashed);
  void forget();
  // Writes a thread with what it holds, which may be nothing, and forgets that.
  void write(StackFacts facts);

 private:
  struct Block {
    uintptr_t address = 0;
    std::span<std::byte> bytes;
  };

  struct Interruption {
    size_t own_bytes;  // How much of the block belongs to the alternate stack.
    uintptr_t stack_pointer;
  };

  static Block copy(const StackSource& source, uintptr_t stack_pointer, bool crashed,
                    std::span<std::byte> room);
  static std::optional<Interruption> find_interruption(const Block& block);

  PacketWriter& packets_;
  uint64_t process_;
  std::optional<Scratch> memory_;
  std::span<std::byte> room_;
  Registers registers_;
  std::array<Block, 2> blocks_;
};

}  // namespace calltape::runtime
