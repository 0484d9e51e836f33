#include "tools/unwind/cfi.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace calltape::unwind {
namespace {

Operation read_register(uint64_t number, uint64_t offset) {
  return register_plus(std::min<uint64_t>(number, Registers::kCount), static_cast<int64_t>(offset))[0];
}

// Leaves one form each of constants and of reading a register.
Operation translate(const Dwarf_Op& op, std::span<const Dwarf_Op> all) {
  const uint8_t code = op.atom;
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return {DW_OP_constu, 0, uint64_t{code} - DW_OP_lit0};
  if (code >= DW_OP_const1u && code <= DW_OP_consts) return {DW_OP_constu, 0, op.number};
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31) return read_register(code - DW_OP_breg0, op.number);
  if (code == DW_OP_bregx) return read_register(op.number, op.number2);
  if (code == DW_OP_call_frame_cfa) return {code};
  if (code == DW_OP_skip || code == DW_OP_bra) {
    const uint64_t target = op.offset + 3 + static_cast<int16_t>(op.number);
    return {code, 0, static_cast<uint64_t>(std::ranges::find(all, target, &Dwarf_Op::offset) - all.begin())};
  }
  return {code, 0, op.number};
}

Expression translate(std::span<const Dwarf_Op> ops) {
  if (ops.size() == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
    return {{DW_OP_call_frame_cfa, 0, ops[1].number}};
  Expression expression;
  for (const Dwarf_Op& op : ops) expression.push_back(translate(op, ops));
  return expression;
}

// The caller's value of a register: empty if it is undefined.
Expression value_of(Dwarf_Frame* frame, unsigned number) {
  Dwarf_Op storage[3];
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, static_cast<int>(number), storage, &ops, &count) != 0) return {};
  if (count == 0) return ops == nullptr ? register_plus(number, 0) : Expression();
  if (count == 1 && ops[0].atom == DW_OP_regx) return {read_register(ops[0].number, 0)};
  if (ops[count - 1].atom == DW_OP_stack_value) return translate({ops, count - 1});
  return loaded_from(translate({ops, count}));
}

}  // namespace

std::optional<Rule> cfi_rule(Dwarf_CFI* table, uint64_t address, const Abi& abi, Method method) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);

  bool signal = false;
  const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &signal);
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0) return std::nullopt;

  Rule rule{method, translate({ops, count}), value_of(frame, return_column)};
  rule.signal = signal;
  rule.outermost = rule.return_address.empty();
  for (unsigned number = 0; number < abi.pc; ++number) {
    // libdw calls a register undefined that the table does not mention, even rbx, so those stay too.
    Expression value = value_of(frame, number);
    const bool usual = value.empty() || value == register_plus(number, 0) ||
                       (number == abi.stack_pointer && value == Expression{{DW_OP_call_frame_cfa}});
    if (!usual) rule.restores.push_back({number, std::move(value)});
  }
  return rule;
}

std::vector<uint64_t> eh_frame_functions(const ElfFile& file) {
  const GElf_Phdr* segment = file.segment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return {};
  const std::string index = file.read(segment->p_vaddr, segment->p_filesz);
  // The version and encodings that every linker writes. A pointer and a count follow, then the pairs.
  if (!index.starts_with("\x01\x1b\x03\x3b")) return {};
  std::vector<uint64_t> functions;
  uint32_t count = 0;
  if (index.size() >= 12) std::memcpy(&count, &index[8], 4);
  for (size_t at = 12; at + 8 <= index.size() && functions.size() < count; at += 8) {
    int32_t offset = 0;
    std::memcpy(&offset, &index[at], 4);
    functions.push_back(segment->p_vaddr + offset);
  }
  std::ranges::sort(functions);
  return functions;
}

}  // namespace calltape::unwind
