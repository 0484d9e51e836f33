// Names addresses from the symbol tables of an ELF file for any processor. Uses no heap, so that a crash
// handler can.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/core/records.h"

namespace calltape::runtime {

struct SymbolQuery {
  uint64_t address = 0;
  std::string_view name = {};  // NOLINT(readability-redundant-member-init): lets braces leave it out.
  bool weak = false;
};

// A hash of the start of an ELF file, on disk or loaded. That part holds its layout and its build id.
uint64_t fingerprint_of(const void* start);

class ElfSymbols {
 public:
  // A file that cannot be read, or has been replaced since it was loaded, has no symbols.
  ElfSymbols(const char* path, uint64_t fingerprint);
  ~ElfSymbols();
  ElfSymbols(const ElfSymbols&) = delete;
  ElfSymbols& operator=(const ElfSymbols&) = delete;

  // Sorts the queries and names those at which a function starts. The names last as long as this object.
  // If the file is loaded in this process at `load_bias`, what its ifuncs choose is named after them: that
  // is the only name that strlen and the like have in a stripped C library.
  void name(std::span<SymbolQuery> queries, std::optional<uintptr_t> load_bias) const;

  // The address at which the program starts, or 0.
  [[nodiscard]] uint64_t entry() const;

 private:
  template <typename T>
  [[nodiscard]] T number(T field) const;
  // Calls `visit(header, Section{}, Symbol{})` with the types of the file's class.
  template <typename Visit>
  void with_header(Visit visit) const;
  template <typename Header>
  [[nodiscard]] uint64_t code_address(const Header& header, uint64_t value) const;
  template <typename Visit>
  void for_each_symbol(int type, Visit visit) const;
  template <typename T>
  [[nodiscard]] std::span<const T> array_at(uint64_t offset, uint64_t bytes) const;

  Bytes file_;
  bool same_file_ = false;
};

// Looks in queries that ElfSymbols::name() has sorted.
std::string_view name_at(std::span<const SymbolQuery> queries, uint64_t address);

}  // namespace calltape::runtime
