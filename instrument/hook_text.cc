#include "instrument/hook_text.h"

#include <cctype>
#include <cstddef>

#include "instrument/names.h"

namespace calltape::instrument {
namespace {

// Less work than this is not worth a call into the runtime: the events around it pace the clock well enough.
constexpr int kSmallestCharge = 32;

// The short jumps that guard a hook's call.
enum class Guard : uint8_t { kNone = 0, kSkipIfEqual = 0x74, kSkipIfBelow = 0x72 };

// A hook in a larger frame loads the frame address itself.
constexpr int kLargestKnownFrame = 512;

// FNV-1a.
uint64_t hash(std::string_view text) {
  uint64_t value = 0xcbf29ce484222325;
  for (const char byte : text) value = (value ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return value;
}

uint64_t function_key(std::string_view name, const SourceLocation& location) {
  return hash(std::string(name) + '\n' + location.file + '\n' + std::to_string(location.line));
}

// A string literal in which neither the assembler nor a compiler's template syntax finds anything special.
std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (std::isalnum(byte) != 0 ||
        std::string_view("_./-+>:()[] ").find(character) != std::string_view::npos) {
      literal += character;
    } else {
      literal += '\\';
      for (const int shift : {6, 3, 0}) literal += static_cast<char>('0' + ((byte >> shift) & 7));
    }
  }
  return literal + '"';
}

struct Record {
  abi::SiteKind kind;
  uint8_t flags;
  uint64_t function;
  std::string_view name;
  std::string_view file;
  uint32_t line;
  std::string code;                  // A symbol, or empty.
  std::string hook = {};             // The same.
  std::string frame_offset = "0";    // An expression.
  std::string guard_distance = "0";  // The same.
  Guard guard = Guard::kNone;
  std::string short_name = {};
};

std::string relative(const std::string& symbol) { return symbol.empty() ? "0" : symbol + "-."; }

// The directives for one abi::SiteRecord.
std::string record_text(const Record& record) {
  const bool has_text = !record.name.empty() || !record.file.empty();
  const size_t used = sizeof(abi::SiteRecord) + (has_text ? record.name.size() + record.file.size() + 2 : 0) +
                      (record.short_name.empty() ? 0 : record.short_name.size() + 1);
  const size_t size = (used + abi::kRecordAlignment - 1) / abi::kRecordAlignment * abi::kRecordAlignment;
  const uint32_t tag = static_cast<uint32_t>(record.kind) | record.flags << 8 | abi::kVersion << 16;
  std::string text = "\t.long " + std::to_string(size) + "," + std::to_string(tag) + "," +
                     std::to_string(record.function & UINT32_MAX) + "," +
                     std::to_string(record.function >> 32) + "," + std::to_string(record.line) + "," +
                     relative(record.code) + "," + relative(record.hook) + "\n\t.short " +
                     record.frame_offset + "\n\t.byte " + record.guard_distance + "," +
                     std::to_string(static_cast<int>(record.guard)) + "\n";
  if (has_text)
    text += "\t.asciz " + quoted(record.name) + "," + quoted(record.file) +
            (record.short_name.empty() ? "" : "," + quoted(record.short_name)) + "\n\t.balign 8\n";
  return text;
}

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
  HookWriter(const FunctionModel& function, const Site& site, const AsmSyntax& syntax)
      : function_(function), site_(site), syntax_(syntax) {}

  [[nodiscard]] std::string text() const {
    const std::string end = label("end") + ":\n" + record();
    if (site_.kind == abi::SiteKind::kValue) return in_att(load_value() + call("") + end);
    const std::string before = skip_guard() + (site_.after_silent_return ? load_untraced() : "");
    if (syntax_.begin_att.empty()) return before + call_with_frame() + end;
    return in_att(before) + "\t" + syntax_.load_frame + "\n" + in_att(call("_framed") + end);
  }

 private:
  [[nodiscard]] std::string literal(std::string_view text) const {
    std::string escaped;
    for (const char character : text) {
      if (syntax_.escaped.find(character) != std::string_view::npos) escaped += syntax_.escape;
      escaped += character;
    }
    return escaped;
  }

  [[nodiscard]] std::string in_att(const std::string& text) const {
    return syntax_.begin_att.empty() ? text
                                     : "\t" + syntax_.begin_att + "\n" + text + "\t" + syntax_.end_att + "\n";
  }

  [[nodiscard]] std::string label(std::string_view role) const {
    return ".Lcalltape_" + std::string(role) + syntax_.unique;
  }

  [[nodiscard]] std::string callee_state() const {
    return ".Lcalltape_callee" + std::to_string(hash(site_.name));
  }

  // Compares the callee's state with kTraced, and defines the state if no earlier hook has.
  [[nodiscard]] std::string test_callee() const {
    const std::string state = callee_state();
    const std::string traced = std::to_string(static_cast<int>(abi::CalleeState::kTraced));
    return "\t.ifndef " + state + "\n\t.pushsection .bss.calltape,\"aw\",@nobits\n" + state +
           ":\t.zero 1\n\t.popsection\n\t.endif\n" + literal("\tcmpb $" + traced + "," + state + "(%rip)\n");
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
        return literal("\tcmpq $" + std::to_string(kSmallestCharge) + ",") + syntax_.value + "\n" + jump +
               "\tmovq " + syntax_.value + literal(",%rax\n");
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
  // distances.
  [[nodiscard]] std::string define_frame_symbols() const {
    const auto symbol = [this](const std::string& offset) {
      return frame_symbol(literal("leaq " + offset + "(%rsp),%r10"));
    };
    std::string text = "\t.ifndef " + symbol("8") + "\n\t.irp bytes";
    for (int bytes = 8; bytes <= kLargestKnownFrame; bytes += 8) text += "," + std::to_string(bytes);
    return text + "\n\t.set " + symbol("\\bytes") + ",\\bytes\n\t.endr\n\t.endif\n";
  }

  // A bare call if that distance is known, since the record can hold it.
  [[nodiscard]] std::string call_with_frame() const {
    const std::string symbol = frame_symbol(syntax_.load_frame);
    return (site_.kind == abi::SiteKind::kEnter ? define_frame_symbols() : "") + "\t.ifdef " + symbol +
           "\n\t.set .Lcalltape_frame," + symbol + "\n" + call("") +
           "\t.else\n\t.set .Lcalltape_frame,0\n\t" + syntax_.load_frame + "\n" + call("_framed") +
           "\t.endif\n";
  }

  // "ao?" ties the record to the function's section and group, so the linker keeps or drops them together.
  [[nodiscard]] std::string record() const {
    const bool enter = site_.kind == abi::SiteKind::kEnter;
    const bool own_file = enter || site_.location.file != function_.location.file;
    Record record{site_.kind,
                  site_.flags,
                  function_key(function_.name, function_.location),
                  site_.kind == abi::SiteKind::kBack ? std::string_view() : site_.name,
                  own_file ? site_.location.file : std::string_view(),
                  site_.location.line,
                  "",
                  label("end")};
    if (site_.kind != abi::SiteKind::kValue && syntax_.begin_att.empty())
      record.frame_offset = ".Lcalltape_frame";
    record.guard = guard();
    if (record.guard != Guard::kNone) record.guard_distance = label("end") + "-" + label("guard");
    std::string text;
    std::string function = syntax_.function;
    if (function.starts_with('"')) {
      // GNU as cannot tie a section to a quoted name.
      function = ".Lcalltape_function" + std::to_string(hash(function));
      text = "\t.set " + function + "," + literal(syntax_.function) + "\n";
    }
    std::string relocation;
    if (enter) {
      // The runtime has no demangler, and needs this to switch functions on and off by pattern.
      if (std::string name = short_name(demangle(site_.name)); name != site_.name) {
        record.short_name = std::move(name);
        record.flags |= abi::kShortName;
      }
      // A local alias, since a shared object cannot refer to a symbol that may be interposed.
      record.code = label("code");
      text += "\t.set " + record.code + "," + function + "\n";
      // gold keeps the records only if the code refers to them.
      text += "\t.reloc " + label("end") + "-1,R_X86_64_NONE," + label("site") + "\n";
    } else if (site_.hook == Hook::kCheckedOut) {
      // GNU as does not take `callee@PLT-.`.
      relocation = "\t.reloc " + label("site") + "+" + std::to_string(offsetof(abi::SiteRecord, code)) +
                   ",R_X86_64_PLT32," + syntax_.callee + "\n";
    }
    return text + "\t.pushsection " + abi::kSitesSection + ",\"ao?\",@progbits," + function +
           "\n\t.balign 8\n" + label("site") + ":\n" + record_text(record) + relocation + signature_record() +
           "\t.popsection\n";
  }

  [[nodiscard]] std::string signature_record() const {
    if (site_.signature.empty()) return "";
    const uint8_t flags = site_.kind == abi::SiteKind::kEnter ? 0 : abi::kOfCallee;
    return record_text({abi::SiteKind::kSignature, flags, function_key(function_.name, function_.location),
                        site_.name, site_.signature, 0, ""});
  }

  const FunctionModel& function_;
  const Site& site_;
  const AsmSyntax& syntax_;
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
    case Hook::kWord:
    case Hook::kStamped:
    case Hook::kCheckedBack:
    case Hook::kIndirect:
    case Hook::kIndirectBack:
      return {"r9", "r10", "r11"};
    default:
      return {"rax", "r10", "r11"};
  }
}

std::string hook_text(const FunctionModel& function, const Site& site, const AsmSyntax& syntax) {
  return HookWriter(function, site, syntax).text();
}

std::string left_inline_text(std::string_view name, const SourceLocation& location,
                             abi::InlineReason reason) {
  const Record record{abi::SiteKind::kLeftInline,
                      static_cast<uint8_t>(reason),
                      function_key(name, location),
                      name,
                      location.file,
                      location.line,
                      ""};
  return "\t.pushsection " + std::string(abi::kNotesSection) + ",\"aR\",@progbits\n\t.balign 8\n" +
         record_text(record) + "\t.popsection\n";
}

}  // namespace calltape::instrument
