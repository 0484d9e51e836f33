// The flow of control in x86-64 code, from one sweep over its bytes. It uses no unwind tables, and only those
// symbols that stripping leaves.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/elf/elf_file.h"
#include "tools/unwind/symbols.h"
#include "tools/unwind/x64/decoder.h"

namespace calltape::unwind::x64 {

class CodeMap {
 public:
  struct Jump {
    uint64_t from;
    uint64_t to;
  };

  // Sweeps the code inside `window`. Code outside it can be decoded, but nothing is known to lead there.
  CodeMap(const ElfFile& file, ElfFile::Range window);

  std::string_view bytes_at(uint64_t address);
  Instruction at(uint64_t address) { return decode(bytes_at(address), address); }
  // The instruction that ends at the address.
  [[nodiscard]] std::optional<uint64_t> before(uint64_t address) const;

  // Whether something calls the address, or it is exported.
  [[nodiscard]] bool is_function(uint64_t address) const;
  // Both include the jumps of switches.
  [[nodiscard]] std::span<const Jump> jumps_to(uint64_t address) const;
  [[nodiscard]] std::span<const Jump> cases_of(uint64_t indirect_jump) const;

  // How doubtful it is that the code after a call is where that call goes on: 0 if it is sure, and nothing if
  // the call does not return. The compiler puts unrelated code after such a call.
  std::optional<int> doubt_after_call(uint64_t address, const Instruction& call);
  // Whether the call goes straight to a function of this file.
  [[nodiscard]] bool is_local(const Instruction& call) const;

 private:
  enum class Returns : uint8_t { kNo, kPerhaps, kYes };

  struct TableUse {
    uint64_t instruction;
    uint64_t table;
  };
  struct IndirectJumps {
    std::vector<uint64_t> all;
    std::vector<uint64_t> after_addition;
  };

  void sweep(ElfFile::Range range, std::vector<TableUse>& uses, IndirectJumps& indirect);
  void add_switch(const TableUse& use, uint64_t end, const IndirectJumps& indirect);
  [[nodiscard]] std::vector<uint64_t> read_table(uint64_t table, uint64_t end, unsigned entry_size) const;
  [[nodiscard]] bool starts_instruction(uint64_t address) const;
  Returns returns(const Instruction& call);
  Returns function_returns(uint64_t function);

  const ElfFile& file_;
  const Imports imports_;
  absl::node_hash_map<uint64_t, std::string> pages_;
  uint64_t begin_ = 0;
  std::vector<bool> starts_;         // For each byte from `begin_`.
  std::vector<uint64_t> functions_;  // In order.
  std::vector<Jump> jumps_;          // By their targets.
  std::vector<Jump> cases_;          // By their jumps.
  absl::flat_hash_map<uint64_t, Returns> returns_;
  int depth_ = 0;  // Of function_returns().
};

}  // namespace calltape::unwind::x64
