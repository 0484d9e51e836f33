#include "tools/unwind/x64/decoder.h"

#include <Zydis/Zydis.h>

#include <span>
#include <utility>

namespace calltape::unwind::x64 {
namespace {

ZydisDecoder make_decoder(bool minimal) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal);
  return decoder;
}

Flow flow_of(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
      return Flow::kNop;
    case ZYDIS_MNEMONIC_CALL:
      return Flow::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Flow::kJump;
    case ZYDIS_MNEMONIC_RET:
      return Flow::kReturn;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return Flow::kStop;
    default:
      return decoded.raw.imm[0].is_relative ? Flow::kBranch : Flow::kNext;
  }
}

// The DWARF number of the general register that this is, or is a part of.
std::optional<unsigned> number_of(ZydisRegister name) {
  static constexpr unsigned kNumbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  return kNumbers[whole - ZYDIS_REGISTER_RAX];
}

Term address_of(const ZydisDecodedOperand& operand, Machine& machine) {
  const std::optional<unsigned> base = number_of(operand.mem.base);
  const bool plain = base && operand.mem.index == ZYDIS_REGISTER_NONE &&
                     operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS;
  return plain ? machine[*base] + operand.mem.disp.value : machine.unknown();
}

Term value_of(const ZydisDecodedOperand& operand, Machine& machine) {
  if (operand.size != 64) return machine.unknown();
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return machine.load(address_of(operand, machine));
  const auto number =
      operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand.reg.value) : std::nullopt;
  return number ? machine[*number] : machine.unknown();
}

void assign(const ZydisDecodedOperand& operand, Term value, Machine& machine) {
  if (operand.size != 64) value = machine.unknown();
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    if (const std::optional<unsigned> number = number_of(operand.reg.value)) machine[*number] = value;
  } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    const Term address = address_of(operand, machine);
    if (address.base == machine[kRsp].base || address.base == machine[kRbp].base)
      machine.store(address, value);
  }
}

// Returns false if the instruction is none of those that move whole words.
bool move_words(ZydisMnemonic mnemonic, const ZydisDecodedOperand& first, const ZydisDecodedOperand& second,
                Machine& machine) {
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
      machine.push(value_of(first, machine));
      return true;
    case ZYDIS_MNEMONIC_PUSHFQ:
      machine.push(machine.unknown());
      return true;
    case ZYDIS_MNEMONIC_POP:
      assign(first, machine.pop(), machine);
      return true;
    case ZYDIS_MNEMONIC_POPFQ:
      machine.pop();
      return true;
    case ZYDIS_MNEMONIC_MOV:
      assign(first, value_of(second, machine), machine);
      return true;
    case ZYDIS_MNEMONIC_LEA:
      assign(first, address_of(second, machine), machine);
      return true;
    case ZYDIS_MNEMONIC_LEAVE:
      machine[kRsp] = machine[kRbp];
      machine[kRbp] = machine.pop();
      return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
      if (second.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return false;
      assign(first,
             value_of(first, machine) +
                 (mnemonic == ZYDIS_MNEMONIC_ADD ? second.imm.value.u : -second.imm.value.u),
             machine);
      return true;
    case ZYDIS_MNEMONIC_OR:  // With 0, it is a probe of the stack or a fence.
      return first.type == ZYDIS_OPERAND_TYPE_MEMORY && second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
             second.imm.value.u == 0;
    case ZYDIS_MNEMONIC_CALL:
      for (const unsigned number : {0, 1, 2, 4, 5, 8, 9, 10, 11}) machine[number] = machine.unknown();
      return true;
    default:
      return false;
  }
}

}  // namespace

Instruction decode(std::string_view code, uint64_t address) {
  static const ZydisDecoder decoder = make_decoder(true);
  ZydisDecodedInstruction decoded;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded)))
    return {};
  Instruction instruction{decoded.length, flow_of(decoded)};
  const auto& raw = decoded.raw;
  const uint64_t end = address + decoded.length;
  if (raw.imm[0].is_relative) {
    instruction.target = end + raw.imm[0].value.s;
  } else if (raw.modrm.mod == 0 && raw.modrm.rm == 5) {  // Relative to rip.
    if (instruction.flow == Flow::kCall || instruction.flow == Flow::kJump)
      instruction.slot = end + raw.disp.value;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA) instruction.table = end + raw.disp.value;
  } else if (raw.modrm.mod == 0 && raw.modrm.rm == 4 && raw.sib.base == 5 &&
             raw.sib.scale == 3) {  // TABLE(,INDEX,8)
    instruction.table = raw.disp.value;
  }
  instruction.adds_registers =
      decoded.mnemonic == ZYDIS_MNEMONIC_ADD && raw.modrm.mod == 3 && raw.imm[0].size == 0;
  return instruction;
}

void Emulator::run(std::string_view code, uint64_t next) {
  static const ZydisDecoder decoder = make_decoder(false);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, operands))) return;

  // The loop that probes a large frame ends with `cmp %r11, %rsp; jne`.
  constexpr unsigned kR11 = 11;
  if (std::exchange(in_probe_, code.starts_with("\x4c\x39\xdc\x75")))
    machine[kRsp] = next == decoded.length ? machine[kR11] : machine.unknown();

  if (move_words(decoded.mnemonic, operands[0], operands[1], machine)) return;
  for (const ZydisDecodedOperand& operand : std::span(operands, decoded.operand_count)) {
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) assign(operand, machine.unknown(), machine);
  }
}

}  // namespace calltape::unwind::x64
