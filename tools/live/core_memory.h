// The memory in an ELF core file, as the kernel or gdb's gcore writes it.
#pragma once

#include "runtime/core/packet_writer.h"
#include "tools/elf/descriptor.h"
#include "tools/live/memory.h"

namespace calltape {

class CoreMemory final : public Memory {
 public:
  // Throws std::runtime_error, with a message for the user, if the file is no core file or is cut short.
  explicit CoreMemory(std::string path);

  [[nodiscard]] std::string name() const override { return path_; }
  [[nodiscard]] std::vector<Region> data_regions() const override;
  // Core files leave out most of what the program had mapped read-only.
  [[nodiscard]] bool read_bytes(uint64_t address, std::span<std::byte> out) const override;

  // The signal that ended the process, or 0 if a debugger took the core, and the thread that got it.
  [[nodiscard]] uint32_t signal() const { return signal_; }
  [[nodiscard]] uint32_t signalled_tid() const { return signalled_tid_; }

  // Those of all its threads, as packets of the Process with this id.
  void write_stacks(uint64_t process, runtime::PacketWriter& packets) const;

 private:
  struct Segment {
    Region region;  // Only what the core holds.
    uint64_t offset;
    bool writable;
  };
  struct MappedFile {
    Region region;
    uint64_t offset;
    std::string path = {};
  };
  struct Area {
    Region region;  // Also what the core does not hold.
    uint32_t flags;
  };
  struct Thread {
    uint32_t tid;
    std::string registers;
  };

  void read_notes(std::string_view notes);
  void read_file_note(std::string_view note);

  std::string path_;
  Descriptor file_;
  std::vector<Segment> segments_;  // Both by address.
  std::vector<MappedFile> files_;
  std::vector<Area> areas_;
  std::vector<Thread> threads_;
  std::string auxiliary_vector_;
  uint32_t signal_ = 0;
  uint32_t signalled_tid_ = 0;
};

}  // namespace calltape
