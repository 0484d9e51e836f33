#include "tools/driver/linker/link_survey.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <fmt/os.h>

#include "tools/driver/process.h"

namespace calltape::driver {
namespace {

// `ld: libx.a(a.o) (symbol from plugin)`, where only the file is always there.
LinkInput parse_input(absl::string_view text) {
  text = absl::StripSuffix(text, " (symbol from plugin)");
  const size_t colon = text.find(": ");
  if (colon != std::string_view::npos && absl::StrContains(text.substr(0, colon), "ld"))
    text.remove_prefix(colon + 2);
  const size_t open = text.rfind('(');
  if (!absl::EndsWith(text, ")") || open == std::string_view::npos) return {std::string(text)};
  return {std::string(text.substr(0, open)), std::string(text.substr(open + 1, text.size() - open - 2))};
}

}  // namespace

SymbolTrace parse_symbol_trace(const std::string& text, const Words& symbols) {
  const std::set<std::string> traced(symbols.begin(), symbols.end());
  SymbolTrace trace;
  for (const std::string& line : Words(absl::StrSplit(text, '\n', absl::SkipEmpty()))) {
    const size_t space = line.rfind(' ');
    const size_t colon = line.rfind(": ");
    const std::string symbol = line.substr(space + 1);
    const bool may_be_trace = colon != std::string::npos && space > colon + 1 && traced.contains(symbol);
    const std::string verb = may_be_trace ? line.substr(colon + 2, space - colon - 2) : "";
    if (verb == "definition of" || verb == "shared definition of" || verb == "common definition of") {
      trace.symbols[symbol].definitions.push_back(parse_input(line.substr(0, colon)));
    } else if (verb != "reference to") {
      trace.other_lines += line + '\n';
    } else if (!line.starts_with("<internal>")) {  // lld refers to each symbol that it is asked to trace.
      trace.symbols[symbol].references.push_back(parse_input(line.substr(0, colon)));
    }
  }
  return trace;
}

LinkSurvey survey_link(Words command, const Words& symbols, const std::filesystem::path& folder,
                       const std::filesystem::path& input) {
  const std::filesystem::path output = folder / "survey";
  append(command, linker_option_for_each("--trace-symbol", symbols, folder));
  append(command, {"-Wl,-v,--no-demangle", "-o", output});
  const auto [status, text] = outcome_of(command, input);
  LinkSurvey survey;
  if (status != 0) survey.failure = text;
  survey.symbols = parse_symbol_trace(text, symbols).symbols;
  survey.is_lld = absl::StrContains(text, "(compatible with GNU linkers)");
  survey.output = read_object_file({output}).value_or(ObjectFile{});
  return survey;
}

Words linker_option_for_each(std::string_view option, const Words& symbols,
                             const std::filesystem::path& folder) {
  if (symbols.empty()) return {};
  const std::string path = folder / option.substr(2);
  fmt::ostream file = fmt::output_file(path);
  for (const std::string& symbol : symbols) file.print("{}={}\n", option, symbol);
  file.close();
  return {"-Wl,@" + path};
}

}  // namespace calltape::driver
