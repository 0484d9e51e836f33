// One ELF file, which may be damaged. Addresses are those of link time.
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/processor.h"
#include "tools/elf/descriptor.h"

namespace calltape {

class ElfFile {
 public:
  struct Section {
    std::string_view name;
    Elf_Scn* handle;
    GElf_Shdr header;

    [[nodiscard]] bool holds(uint64_t address) const { return address - header.sh_addr < header.sh_size; }
    [[nodiscard]] size_t index() const { return elf_ndxscn(handle); }
    [[nodiscard]] std::string_view bytes() const;
    // Empty for another kind of section. Those of SHT_REL have an addend of 0.
    [[nodiscard]] std::vector<GElf_Rela> relocations() const;
  };

  struct Symbol {
    std::string_view name;
    uint64_t address;  // Without the bit that marks Thumb code.
    uint64_t size;
    size_t section;  // Its index, or 0 if it is in none.
    uint8_t type;
    uint8_t binding;
    bool defined;
    bool thumb;
  };

  struct Range {
    uint64_t begin;
    uint64_t size;
  };

  // These give null if it is no ELF file. `error` is then an errno, or 0 if the file could be read.
  static std::unique_ptr<ElfFile> open(const std::string& path, int& error);
  static std::unique_ptr<ElfFile> from_image(std::string image);
  // The ELF files of this name in an archive. Nothing if that is none, or is a thin one.
  static std::optional<std::vector<std::unique_ptr<ElfFile>>> members_of(const std::string& archive,
                                                                         std::string_view name);

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] runtime::Machine processor() const {
    return static_cast<runtime::Machine>(header_.e_machine);
  }
  [[nodiscard]] bool is_big_endian() const { return header_.e_ident[EI_DATA] == ELFDATA2MSB; }
  [[nodiscard]] uint16_t type() const { return header_.e_type; }
  [[nodiscard]] uint64_t entry_point() const { return header_.e_entry; }
  [[nodiscard]] const std::string& build_id() const { return build_id_; }

  // Only those that have contents in this file.
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] const Section* section_at(size_t index) const;
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const GElf_Phdr* segment(uint32_t type) const;
  // All of a symbol table, by index. Empty for null.
  [[nodiscard]] std::vector<Symbol> symbols(const Section* table) const;

  // False for a separate debug file, and for one that is cut short.
  [[nodiscard]] bool has_code() const;
  [[nodiscard]] bool is_code(uint64_t address) const;
  [[nodiscard]] std::vector<Range> code_ranges() const;
  // From the first of those to the last, but no larger than the file.
  [[nodiscard]] Range code_extent() const;
  [[nodiscard]] std::optional<uint64_t> address_of_offset(uint64_t offset) const;

  // As many of the bytes as the address's segment has.
  [[nodiscard]] std::string read(uint64_t address, uint64_t size) const;
  // A little-endian number of up to 8 bytes.
  [[nodiscard]] std::optional<uint64_t> number_at(uint64_t address, unsigned size) const;

  // Null if it has none. The first call may have to decompress all of it.
  Dwarf* dwarf();

 private:
  using Handle = std::unique_ptr<Elf, int (*)(Elf*)>;

  ElfFile() = default;
  bool read_headers();
  [[nodiscard]] const GElf_Phdr* loaded_segment(uint64_t address) const;

  // The file is read and not mapped, so that it does no harm when another program truncates it.
  std::optional<Descriptor> descriptor_;
  std::string image_;
  uint64_t size_ = 0;
  Handle elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  bool tried_dwarf_ = false;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> segments_;
  std::vector<Section> sections_;
  std::string build_id_;
};

}  // namespace calltape
