#include "tools/unwind/source_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

namespace calltape::unwind {
namespace {

// Of scopes in scopes. It bounds the recursion on a damaged file.
constexpr int kDeepestScope = 512;

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::optional<Dwarf_Word> number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

std::string_view function_name(Dwarf_Die& die) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = text_of(die, attribute)) return name;
  }
  return {};
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const char* folder = text_of(unit, DW_AT_comp_dir);
  // libdw has already put a relative folder in front of the files that lie in it.
  const bool join = folder != nullptr && folder[0] == '/';
  return (join ? std::filesystem::path(folder) / file : std::filesystem::path(file)).lexically_normal();
}

const char* call_file(Dwarf_Die& inlined) {
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> index = number_of(inlined, DW_AT_call_file);
  if (!index || dwarf_getsrcfiles(dwarf_diecu(&inlined, &unit, nullptr, nullptr), &files, nullptr) != 0)
    return nullptr;
  return dwarf_filesrc(files, *index, nullptr, nullptr);
}

// A function and those inlined into it at the address, outermost first.
std::vector<Dwarf_Die> functions_at(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> functions{scope};
  for (int depth = 0; depth < kDeepestScope && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_tag(&scope) == DW_TAG_subprogram || dwarf_haspc(&scope, address) != 1) {
      if (dwarf_siblingof(&scope, &scope) != 0) return functions;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) functions.push_back(scope);
  }
  return functions;
}

}  // namespace

SourceLines::SourceLines(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr != nullptr) add_spans(die, units_);
  }
  std::ranges::sort(units_, {}, &Span::begin);
}

void SourceLines::add_spans(Dwarf_Die& die, Spans& spans) {
  Dwarf_Addr base = 0, begin = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker leaves code that it discards at 0.
    if (begin != 0 && begin < end) spans.push_back({begin, end, die});
  }
}

void SourceLines::add_functions(Dwarf_Die& parent, int depth, Spans& spans) {
  Dwarf_Die die;
  if (depth == kDeepestScope || dwarf_child(&parent, &die) != 0) return;
  do {
    if (dwarf_tag(&die) == DW_TAG_subprogram) add_spans(die, spans);
    add_functions(die, depth + 1, spans);
  } while (dwarf_siblingof(&die, &die) == 0);
}

Dwarf_Die* SourceLines::find(Spans& spans, uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::begin);
  return after != spans.begin() && address < after[-1].end ? &after[-1].die : nullptr;
}

SourceLines::Spans& SourceLines::functions_of(Dwarf_Die& unit) {
  const auto [entry, added] = functions_.try_emplace(unit.addr);
  if (added) {
    uint8_t type = 0;
    Dwarf_Die split{};
    dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    add_functions(type == DW_UT_skeleton && split.addr != nullptr ? split : unit, 0, entry->second);
    std::ranges::sort(entry->second, {}, &Span::begin);
  }
  return entry->second;
}

std::vector<SourceFrame> SourceLines::at(uint64_t address) {
  Dwarf_Die* unit = find(units_, address);
  if (unit == nullptr) return {};
  std::vector<SourceFrame> frames(1);
  if (Dwarf_Line* row = dwarf_getsrc_die(unit, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    frames[0] = {{}, full_path(*unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
  }
  Dwarf_Die* function = find(functions_of(*unit), address);
  if (function == nullptr) return frames;

  std::vector<Dwarf_Die> functions = functions_at(*function, address);
  for (; functions.size() > 1; functions.pop_back()) {
    Dwarf_Die& inlined = functions.back();
    frames.back().function = function_name(inlined);
    frames.push_back({{},
                      full_path(*unit, call_file(inlined)),
                      static_cast<uint32_t>(number_of(inlined, DW_AT_call_line).value_or(0))});
  }
  frames.back().function = function_name(*function);
  return frames;
}

}  // namespace calltape::unwind
