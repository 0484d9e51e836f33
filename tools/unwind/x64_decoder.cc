#include "tools/unwind/x64_decoder.h"

#include <Zydis/Zydis.h>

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

}  // namespace

Instruction decode(std::string_view code, uint64_t address) {
  static const ZydisDecoder kDecoder = make_decoder(true);
  ZydisDecodedInstruction decoded;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&kDecoder, nullptr, code.data(), code.size(), &decoded)))
    return {};
  Instruction instruction{decoded.length, flow_of(decoded)};
  const uint64_t end = address + decoded.length;
  if (decoded.raw.imm[0].is_relative) {
    instruction.target = end + decoded.raw.imm[0].value.s;
  } else if ((instruction.flow == Flow::kCall || instruction.flow == Flow::kJump) &&
             decoded.raw.modrm.mod == 0 && decoded.raw.modrm.rm == 5) {
    instruction.slot = end + decoded.raw.disp.value;
  }
  return instruction;
}

}  // namespace calltape::unwind::x64
