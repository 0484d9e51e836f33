#include "instrument/record_text.h"

#include <bit>
#include <cctype>
#include <cstddef>

#include "instrument/names.h"

namespace calltape::instrument {
namespace {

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
  std::string code = {};  // A symbol, or empty.
  HookPlace place = {};
  std::string short_name = {};
};

// The directives for one abi::SiteRecord.
std::string record_text(const Target& target, const Record& record) {
  const bool has_text = !record.name.empty() || !record.file.empty();
  const size_t used = sizeof(abi::SiteRecord) + (has_text ? record.name.size() + record.file.size() + 2 : 0) +
                      (record.short_name.empty() ? 0 : record.short_name.size() + 1);
  const size_t size = (used + abi::kRecordAlignment - 1) / abi::kRecordAlignment * abi::kRecordAlignment;
  const auto kind = static_cast<uint32_t>(record.kind);
  const uint32_t tag = target.big_endian ? kind << 24 | record.flags << 16 | abi::kVersion
                                         : kind | record.flags << 8 | abi::kVersion << 16;
  const uint64_t key = target.big_endian ? std::rotl(record.function, 32) : record.function;
  const auto address = [&](const std::string& symbol) {
    return symbol.empty() ? "0" : target.bare_metal ? symbol : symbol + "-.";
  };
  std::string text = "\t.long " + std::to_string(size) + "," + std::to_string(tag) + "," +
                     std::to_string(key & UINT32_MAX) + "," + std::to_string(key >> 32) + "," +
                     std::to_string(record.line) + "," + address(record.code) + "," +
                     address(record.place.hook) + "\n\t.short " + record.place.frame_offset + "\n\t.byte " +
                     record.place.guard_distance + "," + std::to_string(record.place.guard_opcode) + "\n";
  if (has_text)
    text += "\t.asciz " + quoted(record.name) + "," + quoted(record.file) +
            (record.short_name.empty() ? "" : "," + quoted(record.short_name)) + "\n\t.balign 8\n";
  return text;
}

// With --wrap=f, a call of __real_f is one of f.
std::string_view recorded_name(const Site& site) {
  constexpr std::string_view kReal = "__real_";
  const bool wrapped = site.kind != abi::SiteKind::kEnter && site.name.starts_with(kReal);
  return std::string_view(site.name).substr(wrapped ? kReal.size() : 0);
}

std::string signature_record(const Target& target, uint64_t function, const Site& site) {
  if (site.signature.empty()) return "";
  const uint8_t flags = site.kind == abi::SiteKind::kEnter ? 0 : abi::kOfCallee;
  return record_text(target,
                     {abi::SiteKind::kSignature, flags, function, recorded_name(site), site.signature, 0});
}

// "o?" ties a section to the function's section and group, so the linker keeps or drops them together.
std::string push_tied_section(std::string_view name, std::string_view flags, const std::string& function,
                              const AsmSyntax& syntax) {
  return "\t.pushsection " + std::string(name) + ",\"" + std::string(flags) + "o?\"," +
         syntax.literal("%progbits,") + function + "\n";
}

}  // namespace

std::string AsmSyntax::literal(std::string_view text) const {
  std::string result;
  for (const char character : text) {
    if (escaped.find(character) != std::string_view::npos) result += escape;
    result += character;
  }
  return result;
}

std::string AsmSyntax::label(std::string_view role) const {
  return ".Lcalltape_" + std::string(role) + unique;
}

std::string name_hash(std::string_view name) { return std::to_string(hash(name)); }

std::string site_record_text(const Target& target, const FunctionModel& function, const Site& site,
                             const AsmSyntax& syntax, const HookPlace& place) {
  const bool enter = site.kind == abi::SiteKind::kEnter;
  const bool own_file = enter || site.location.file != function.location.file;
  Record record{.kind = site.kind,
                .flags = site.flags,
                .function = function_key(function.name, function.location),
                .name = site.kind == abi::SiteKind::kBack ? std::string_view() : recorded_name(site),
                .file = own_file ? site.location.file : std::string_view(),
                .line = site.location.line,
                .place = place};
  std::string text;
  std::string symbol = syntax.function;
  if (symbol.starts_with('"')) {
    // GNU as cannot tie a section to a quoted name.
    symbol = ".Lcalltape_function" + name_hash(symbol);
    text = "\t.set " + symbol + "," + syntax.literal(syntax.function) + "\n";
  }
  const std::string start = syntax.label("site");
  std::string relocation;
  if (enter) {
    // The runtime has no demangler, and needs this to switch functions on and off by pattern.
    if (std::string name = short_name(demangle(site.name)); name != site.name) {
      record.short_name = std::move(name);
      record.flags |= abi::kShortName;
    }
    // A local alias, since a shared object cannot refer to a symbol that may be interposed.
    record.code = syntax.label("code");
    text += "\t.set " + record.code + "," + symbol + "\n";
    if (target.processor->keeps_typed_labels) text += "\t.type " + record.code + ",STT_NOTYPE\n";
    // gold keeps the records only if the code refers to them.
    if (const std::string keep(target.processor->keeping_relocation); !keep.empty() && !target.bare_metal)
      text += "\t.reloc " + place.keeps_record + "," + keep + "," + start + "\n";
  } else if (site.hook == Hook::kCheckedOut && target.bare_metal) {
    record.code = syntax.callee;
  } else if (site.hook == Hook::kCheckedOut && target.convention() == Convention::kX86) {
    // GNU as does not take `callee@PLT-.`.
    relocation = "\t.reloc " + start + "+" + std::to_string(offsetof(abi::SiteRecord, code)) +
                 ",R_X86_64_PLT32," + syntax.callee + "\n";
  } else if (site.hook == Hook::kCheckedOut) {
    // Taking the callee's address instead would have the loader bind it before it is called.
    record.code = syntax.label("probe");
    text += push_tied_section("calltape_probes", "ax", symbol, syntax) + "\t.balign 4\n" + record.code +
            ":\t" +
            filled_in(syntax.literal(target.processor->probe), syntax.literal("{callee}"), syntax.callee) +
            "\n\t.popsection\n";
  }
  return text + push_tied_section(abi::kSitesSection, target.bare_metal ? "" : "a", symbol, syntax) +
         "\t.balign 8\n" + start + ":\n" + record_text(target, record) + relocation +
         signature_record(target, record.function, site) + "\t.popsection\n";
}

std::string left_inline_text(const Target& target, std::string_view name, const SourceLocation& location,
                             abi::InlineReason reason) {
  const Record record{abi::SiteKind::kLeftInline,
                      static_cast<uint8_t>(reason),
                      function_key(name, location),
                      name,
                      location.file,
                      location.line};
  return "\t.pushsection " + std::string(abi::kNotesSection) + (target.bare_metal ? ",\"R\"" : ",\"aR\"") +
         ",%progbits\n\t.balign 8\n" + record_text(target, record) + "\t.popsection\n";
}

std::string filled_in(std::string pattern, std::string_view placeholder, std::string_view text) {
  for (size_t at = 0; (at = pattern.find(placeholder, at)) != std::string::npos; at += text.size())
    pattern.replace(at, placeholder.size(), text);
  return pattern;
}

}  // namespace calltape::instrument
