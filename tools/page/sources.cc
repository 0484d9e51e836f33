#include "tools/page/sources.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <fstream>
#include <optional>

#include "instrument/names.h"
#include "tools/text/safe_text.h"
#include "tools/text/short_text.h"

namespace calltape {
namespace {

namespace fs = std::filesystem;

constexpr off_t kLargestFile = 64 << 20;
constexpr uint32_t kMostLinesBefore = 3;
constexpr uint32_t kMostLines = 40;
constexpr size_t kLongestLine = 200;

using Lines = std::vector<std::string>;

bool is_source_name(const fs::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".c",   ".cc",  ".cp",  ".cpp", ".cxx", ".c++", ".cppm", ".ixx", ".h", ".hh", ".hpp", ".hxx",
       ".h++", ".inc", ".inl", ".ipp", ".tcc", ".tpp", ".txx",  ".def", ".y", ".yy", ".l",   ".ll"});
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  // The standard library's headers have none.
  if (extension.empty()) return path.string().find("/include/c++/") != std::string::npos;
  return std::ranges::find(kExtensions, extension) != kExtensions.end();
}

struct FileText {
  Lines lines;
  int64_t modified_unix_s = 0;
};

std::optional<FileText> read_source(const fs::path& path) {
  std::error_code error;
  const fs::path real_path = fs::canonical(path, error);
  struct stat status = {};
  if (error || !is_source_name(real_path) || stat(real_path.c_str(), &status) != 0 ||
      !S_ISREG(status.st_mode) || status.st_size > kLargestFile) {
    return std::nullopt;
  }
  std::string text(status.st_size, '\0');
  if (!std::ifstream(real_path, std::ios::binary).read(text.data(), status.st_size)) return std::nullopt;
  return FileText{absl::StrSplit(text, '\n'), status.st_mtime};
}

bool has_line(const Lines& lines, uint32_t number) { return number > 0 && number <= lines.size(); }

// Whether the line of the function spells its name.
bool defines(const Lines& lines, const Function& function) {
  const std::string name = instrument::short_name(function.name);
  return has_line(lines, function.line) &&
         lines[function.line - 1].find(name.substr(name.rfind(':') + 1)) != std::string::npos;
}

std::vector<fs::path> places_of(const Catalog& catalog, const Function& function,
                                std::span<const std::string> folders) {
  const fs::path file = function.file;
  std::vector<fs::path> places;
  for (std::string_view end = function.file; !folders.empty(); end.remove_prefix(end.find('/') + 1)) {
    for (const std::string& folder : folders) places.emplace_back(folder + '/' + std::string(end));
    if (end.find('/') == std::string_view::npos) break;
  }
  places.push_back(file);
  if (file.is_relative() && function.module != kNone) {
    for (fs::path above = catalog.modules[function.module].path; above.has_relative_path();) {
      above = above.parent_path();
      places.push_back(above / file);
    }
  }
  return places;
}

// All but the recorded absolute path may by chance lead to another project's file, so such a file must define
// one of the functions.
std::optional<FileText> find_source(const Catalog& catalog, const std::vector<FunctionId>& functions,
                                    std::span<const std::string> folders) {
  const Function& first = catalog.functions[functions.front()];
  if (first.file.size() > PATH_MAX ||
      (first.module != kNone && catalog.modules[first.module].path.size() > PATH_MAX))
    return std::nullopt;
  for (const fs::path& place : places_of(catalog, first, folders)) {
    std::optional<FileText> text = read_source(place);
    const bool is_recorded = place.is_absolute() && place == first.file;
    const auto is_defined = [&](FunctionId id) { return defines(text->lines, catalog.functions[id]); };
    if (text && (is_recorded || std::ranges::any_of(functions, is_defined))) return text;
  }
  return std::nullopt;
}

// From the comment above a function to the brace that closes it, as far as a count of braces tells.
LineRange extent_of(const Lines& lines, uint32_t line) {
  const auto is_apart = [](const std::string& text) {
    const absl::string_view code = absl::StripAsciiWhitespace(text);
    return code.empty() || code.back() == '}' || code.back() == ';' || code.back() == '{';
  };
  LineRange range = {line, line};
  while (range.first > 1 && line - range.first < kMostLinesBefore && !is_apart(lines[range.first - 2])) {
    --range.first;
  }
  for (ptrdiff_t open = 0; range.last < lines.size() && range.last - line < kMostLines; ++range.last) {
    const std::string& text = lines[range.last - 1];
    const ptrdiff_t closed = std::ranges::count(text, '}');
    open += std::ranges::count(text, '{') - closed;
    // A function that a macro or the compiler wrote has no braces here.
    if (open <= 0 && (closed > 0 || text.ends_with(';') || lines[range.last].empty())) break;
  }
  return range;
}

std::string shown_line(const std::string& line) {
  const absl::string_view start = absl::StripTrailingAsciiWhitespace(line).substr(0, 2 * kLongestLine);
  return short_text(printable(absl::StrReplaceAll(start, {{"\t", "    "}})), kLongestLine);
}

}  // namespace

Sources read_sources(const Catalog& catalog, std::span<const FunctionId> functions,
                     std::span<const CallSiteId> sites, std::span<const std::string> folders,
                     size_t budget_bytes) {
  std::map<std::string, std::vector<FunctionId>> functions_by_file;
  for (const FunctionId id : functions) {
    if (catalog.functions[id].traced) functions_by_file[catalog.functions[id].file].push_back(id);
  }
  std::multimap<std::string, uint32_t> site_lines;
  for (const CallSiteId id : sites)
    site_lines.emplace(catalog.call_sites[id].file, catalog.call_sites[id].line);

  // One file is in memory at a time. `found` holds the lines that may be shown, and the budget then chooses.
  Sources sources;
  sources.of_function.resize(catalog.functions.size());
  std::map<std::string, SourceFile> found;
  for (const auto& [path, ids] : functions_by_file) {
    const std::optional<FileText> text = find_source(catalog, ids, folders);
    if (!text) {
      if (!catalog.functions[ids.front()].library && is_source_name(path)) sources.missing_file = path;
      continue;
    }
    SourceFile& file = found[path];
    file.changed = text->modified_unix_s > catalog.start_unix_ns / 1'000'000'000;
    const auto keep = [&](LineRange range) {
      for (uint32_t number = range.first; number <= range.last; ++number) {
        if (!file.lines.contains(number)) file.lines[number] = shown_line(text->lines[number - 1]);
      }
    };
    for (const FunctionId id : ids) {
      const uint32_t line = catalog.functions[id].line;
      if (has_line(text->lines, line)) keep(sources.of_function[id] = extent_of(text->lines, line));
    }
    for (auto [site, end] = site_lines.equal_range(path); site != end; ++site) {
      if (has_line(text->lines, site->second)) keep({site->second, site->second});
    }
  }

  size_t bytes = 0;
  const auto take = [&](const std::string& path, LineRange range, size_t limit) {
    const auto file = found.find(path);
    if (file == found.end() || bytes >= limit) return false;
    SourceFile& shown = sources.files[path];
    shown.changed = file->second.changed;
    for (uint64_t number = range.first; number <= range.last; ++number) {
      auto line = file->second.lines.extract(number);
      if (!line) continue;
      bytes += line.mapped().size() + sizeof number;
      shown.lines.insert(std::move(line));
    }
    return true;
  };
  for (const auto& [path, line] : site_lines) take(path, {line, line}, budget_bytes / 4);
  for (const FunctionId id : functions) {
    LineRange& range = sources.of_function[id];
    if (range.last == 0) {
      sources.functions_not_found += static_cast<size_t>(catalog.functions[id].traced);
    } else if (!take(catalog.functions[id].file, range, budget_bytes)) {
      range = {};
      ++sources.functions_over_budget;
    }
  }
  return sources;
}

}  // namespace calltape
