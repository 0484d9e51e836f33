// Source lines and inlined functions, from DWARF.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <vector>

#include "tools/unwind/address_space.h"

namespace calltape::unwind {

class SourceLines {
 public:
  // Reads the ranges of the units itself, as Clang writes no `.debug_aranges`.
  explicit SourceLines(Dwarf* dwarf);

  // As AddressSpace::source_at().
  std::vector<SourceFrame> at(uint64_t address);

 private:
  struct Span {
    uint64_t begin;
    uint64_t end;
    Dwarf_Die die;
  };
  using Spans = std::vector<Span>;

  static void add_spans(Dwarf_Die& die, Spans& spans);
  static void add_functions(Dwarf_Die& parent, int depth, Spans& spans);
  static Dwarf_Die* find(Spans& spans, uint64_t address);
  Spans& functions_of(Dwarf_Die& unit);

  Spans units_;
  absl::flat_hash_map<const void*, Spans> functions_;  // By their unit.
};

}  // namespace calltape::unwind
