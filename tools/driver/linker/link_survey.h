// Finds out where a link takes functions from, by making it once and asking the linker. So search paths,
// specs, linker scripts and the order of archives count as they really do.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/driver/linker/object_file.h"
#include "tools/driver/words.h"

namespace calltape::driver {

struct Mentions {
  std::vector<LinkInput> definitions;
  std::vector<LinkInput> references;
};

struct LinkSurvey {
  std::optional<std::string> failure;  // What the link printed, if it failed.
  std::map<std::string, Mentions> symbols;
  // lld also wraps a relocation inside the object that defines its symbol, and takes a symbol from the first
  // archive that has it, wherever the reference is.
  bool is_lld = false;
  ObjectFile output;
};

struct SymbolTrace {
  std::map<std::string, Mentions> symbols;
  std::string other_lines;
};

// Reads what bfd, gold or lld prints for --trace-symbol.
SymbolTrace parse_symbol_trace(const std::string& text, const Words& symbols);

// Writes only into `folder`. `input` is the file that the command gets as its standard input.
LinkSurvey survey_link(Words command, const Words& symbols, const std::filesystem::path& folder,
                       const std::filesystem::path& input);

// Writes `OPTION=SYMBOL` for each symbol to a file, and returns the compiler's words that pass that to the
// linker.
Words linker_option_for_each(std::string_view option, const Words& symbols,
                             const std::filesystem::path& folder);

}  // namespace calltape::driver
