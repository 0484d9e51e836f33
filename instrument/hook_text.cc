#include "instrument/hook_text.h"

namespace calltape::instrument {
namespace {

// The short jumps that guard a hook's call.
enum class Guard : uint8_t { kNone = 0, kSkipIfEqual = 0x74, kSkipIfBelow = 0x72 };

// A hook in a larger frame loads the frame address itself.
constexpr int kLargestKnownFrame = 512;

std::string_view routine(Hook hook) {
  switch (hook) {
    case Hook::kEvent:
      return "__calltape_event";
    case Hook::kWord:
      return "__calltape_value";
    case Hook::kMemory:
      return "__calltape_memory";
    case Hook::kExit:
      return "__calltape_exit";
    case Hook::kStamped:
    case Hook::kCheckedBack:
    case Hook::kIndirectBack:
      return "__calltape_stamped";
    case Hook::kOut:
      return "__calltape_out";
    case Hook::kCheckedOut:
      return "__calltape_checked_out";
    case Hook::kIndirect:
      return "__calltape_indirect";
    case Hook::kCharge:
      return "__calltape_charge";
  }
  return {};
}

class HookWriter {
 public:
  HookWriter(const Target& target, const FunctionModel& function, const Site& site, const X86Syntax& syntax)
      : target_(target), function_(function), site_(site), syntax_(syntax) {}

  [[nodiscard]] std::string text() const {
    const std::string end = label("end") + ":\n" + record();
    if (site_.kind == abi::SiteKind::kValue) return in_att(load_value() + call("") + end);
    const std::string before = skip_guard() + (site_.after_silent_return ? load_untraced() : "");
    if (syntax_.begin_att.empty()) return before + call_with_frame() + end;
    return in_att(before) + "\t" + syntax_.load_frame + "\n" + in_att(call("_framed") + end);
  }

 private:
  [[nodiscard]] std::string literal(std::string_view text) const { return syntax_.literal(text); }

  [[nodiscard]] std::string in_att(const std::string& text) const {
    return syntax_.begin_att.empty() ? text
                                     : "\t" + syntax_.begin_att + "\n" + text + "\t" + syntax_.end_att + "\n";
  }

  [[nodiscard]] std::string label(std::string_view role) const { return syntax_.label(role); }

  [[nodiscard]] std::string callee_state() const { return ".Lcalltape_callee" + name_hash(site_.name); }

  // Compares the callee's state with kTraced, and defines the state if no earlier hook has.
  [[nodiscard]] std::string test_callee() const {
    const std::string state = callee_state();
    const std::string traced = std::to_string(static_cast<int>(abi::CalleeState::kTraced));
    // The instruction comes first, since LLVM gives the source line to the next byte in any section.
    return literal("\tcmpb $" + traced + "," + state + "(%rip)\n") + "\t.ifndef " + state +
           "\n\t.pushsection .bss.calltape,\"aw\",@nobits\n" + state +
           ":\t.zero 1\n\t.popsection\n\t.endif\n";
  }

  // A word goes where an event has the bits of its frame address.
  [[nodiscard]] std::string load_value() const {
    if (site_.hook == Hook::kWord) return "\tleaq 0(," + syntax_.value + literal(",8),%r10\n");
    return "\tmovq " + syntax_.value + literal(",%rax\n") + "\tmovq " + syntax_.size + literal(",%r10\n");
  }

  // Sets r9 to whether the callee was untraced.
  [[nodiscard]] std::string load_untraced() const {
    if (site_.hook == Hook::kIndirectBack) return "\tmovq " + syntax_.value + literal(",%r9\n");
    const std::string clear = literal("\txorl %r9d,%r9d\n");
    return site_.hook == Hook::kCheckedBack ? clear + test_callee() + literal("\tsetne %r9b\n") : clear;
  }

  [[nodiscard]] Guard guard() const {
    if (site_.after_silent_return) return Guard::kNone;
    if (site_.hook == Hook::kCharge) return Guard::kSkipIfBelow;
    const bool guarded = site_.hook == Hook::kCheckedOut || site_.hook == Hook::kCheckedBack ||
                         site_.hook == Hook::kIndirectBack;
    return guarded ? Guard::kSkipIfEqual : Guard::kNone;
  }

  // Jumps over the call where the hook has nothing to record.
  [[nodiscard]] std::string skip_guard() const {
    if (site_.after_silent_return) return "";
    // Spelled as bytes, since an assembler may choose the long form.
    const std::string jump = label("guard") + ":\t.byte " + std::to_string(static_cast<int>(guard())) + "," +
                             label("end") + "-" + label("guard") + "-2\n";
    switch (site_.hook) {
      case Hook::kCheckedOut:
      case Hook::kCheckedBack:
        return test_callee() + jump;
      case Hook::kIndirectBack:
        return "\ttestq " + syntax_.value + "," + syntax_.value + "\n" + jump;
      case Hook::kCharge:
        return literal("\tcmpq $" + std::to_string(site_.smallest_charge) + ",") + syntax_.value + "\n" +
               jump + "\tmovq " + syntax_.value + literal(",%rax\n");
      default:
        return "";
    }
  }

  [[nodiscard]] std::string call(std::string_view entry) const {
    const std::string_view name = site_.after_silent_return ? "__calltape_back_if_due" : routine(site_.hook);
    return "\tcall " + std::string(name) + std::string(entry) + "\n";
  }

  static std::string frame_symbol(const std::string& load_frame) {
    return "\".Lcalltape " + load_frame + '"';
  }

  // How far the frame address lies from the stack pointer is known only after register allocation, and then
  // only as the text of an operand. So the usual texts are the names of symbols, whose values are the
  // distances once the hook's call has pushed its return address.
  [[nodiscard]] std::string define_frame_symbols() const {
    const auto symbol = [this](const std::string& offset) {
      return frame_symbol(literal("leaq " + offset + "(%rsp),%r10"));
    };
    std::string text = "\t.ifndef " + symbol("8") + "\n\t.irp bytes";
    for (int bytes = 8; bytes <= kLargestKnownFrame; bytes += 8) text += "," + std::to_string(bytes);
    return text + "\n\t.set " + symbol("\\bytes") + ",\\bytes+8\n\t.endr\n\t.endif\n";
  }

  // A bare call if that distance is known, since the record can hold it.
  [[nodiscard]] std::string call_with_frame() const {
    const std::string symbol = frame_symbol(syntax_.load_frame);
    return (site_.kind == abi::SiteKind::kEnter ? define_frame_symbols() : "") + "\t.ifdef " + symbol +
           "\n\t.set .Lcalltape_frame," + symbol + "\n" + call("") +
           "\t.else\n\t.set .Lcalltape_frame,0\n\t" + syntax_.load_frame + "\n" + call("_framed") +
           "\t.endif\n";
  }

  [[nodiscard]] std::string record() const {
    HookPlace place{label("end"), label("end") + "-1"};
    if (site_.kind != abi::SiteKind::kValue && syntax_.begin_att.empty())
      place.frame_offset = ".Lcalltape_frame";
    place.guard_opcode = static_cast<uint8_t>(guard());
    if (guard() != Guard::kNone) place.guard_distance = label("end") + "-" + label("guard");
    return site_record_text(target_, function_, site_, syntax_, place);
  }

  const Target& target_;
  const FunctionModel& function_;
  const Site& site_;
  const X86Syntax& syntax_;
};

}  // namespace

HookValue hook_value(Hook hook) {
  if (hook == Hook::kIndirect) return HookValue::kRaxInOut;
  if (hook == Hook::kMemory) return HookValue::kTwoRegisters;
  const bool takes_one = hook == Hook::kCharge || hook == Hook::kIndirectBack || hook == Hook::kWord;
  return takes_one ? HookValue::kAnyRegister : HookValue::kNone;
}

std::vector<std::string_view> hook_clobbers(Hook hook) {
  switch (hook) {
    case Hook::kExit:
      return {"rcx", "r10", "r11"};
    case Hook::kWord:
    case Hook::kStamped:
    case Hook::kCheckedBack:
    case Hook::kIndirect:
    case Hook::kIndirectBack:
      return {"r9", "r10", "r11"};
    case Hook::kCharge:
      return {"rax", "r9", "r10", "r11"};
    default:
      return {"rax", "r10", "r11"};
  }
}

std::string hook_text(const Target& target, const FunctionModel& function, const Site& site,
                      const X86Syntax& syntax) {
  return HookWriter(target, function, site, syntax).text();
}

}  // namespace calltape::instrument
