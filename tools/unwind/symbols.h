// The functions of a binary, from its symbol tables and its PLT.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/elf/elf_file.h"

namespace calltape::unwind {

// What the dynamic linker puts into a slot of the GOT.
struct Import {
  std::string_view name;
  uint64_t definition;  // The file's own function of that name, or 0.
};

// By the address of the slot.
using Imports = absl::flat_hash_map<uint64_t, Import>;
Imports read_imports(const ElfFile& file);

std::vector<uint64_t> exported_functions(const ElfFile& file);

// The symbol of the function that a compiler made this one a clone or a part of, or else the same.
std::string_view source_name(std::string_view symbol);

// The PLT section that holds an address, or null.
const ElfFile::Section* plt_at(const ElfFile& file, uint64_t address);

class SymbolTable {
 public:
  struct Function {
    uint64_t begin;
    uint64_t end;
    std::string_view name;
    unsigned rank;  // Among aliases, the lowest is the name that people know.
    bool thumb = false;
  };

  // Either file may be null.
  SymbolTable(const ElfFile* file, const ElfFile* debug_file);

  [[nodiscard]] const Function* find(uint64_t address) const;
  // All names of the function that begins at the address.
  [[nodiscard]] std::span<const Function> aliases(uint64_t begin) const;

 private:
  void add_symbols(const ElfFile& file, const ElfFile::Section& table);
  void add_plt(const ElfFile& file);

  std::vector<Function> functions_;  // By address, and then by rank.
  std::deque<std::string> plt_names_;
};

}  // namespace calltape::unwind
