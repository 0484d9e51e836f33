#include "tools/driver/linker/ini_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "instrument/rules.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLargestIniFile = 8 << 20;

std::string stripped(const std::string& text) { return std::string(absl::StripAsciiWhitespace(text)); }

bool is_quote(char c) { return c == '"' || c == '\''; }

// Where the quoted item that starts at `start` ends. Quotes inside it need no escape, as in
// "#include "a.h"", so it ends at a quote that only a comma, a comment or the end of the line follows.
size_t after_quoted_item(const IniEntry& entry, size_t start) {
  const std::string& value = entry.value;
  for (size_t at = start; (at = value.find(value[start], at + 1)) != std::string::npos;) {
    const size_t next = value.find_first_not_of(' ', at + 1);
    if (next == std::string::npos || value[next] == ',' || (next > at + 1 && value[next] == ';'))
      return at + 1;
  }
  throw entry.place.error(fmt::format("the value of '{}' has a quote that is not closed", entry.key));
}

size_t after_bare_item(const std::string& value, size_t start) {
  int depth = 0;
  size_t at = start;
  for (; at < value.size() && (value[at] != ',' || depth > 0); ++at) {
    // Without its space, the `;` of `a; b` may as well be meant to separate.
    const std::string_view rest = std::string_view(value).substr(at);
    if (rest.starts_with(" ;") || rest.starts_with(" # ") || rest == ";") break;
    depth += value[at] == '(' ? 1 : value[at] == ')' ? -1 : 0;
  }
  return at;
}

std::string read_ini_text(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  const std::ifstream stream(file, std::ios::binary);
  if (!error && !stream) error.assign(errno, std::generic_category());
  if (error) throw std::system_error(error, "cannot read the rules file " + file.native());
  if (size > kLargestIniFile)
    throw std::runtime_error(
        fmt::format("{}: an INI file can have {} MiB", file.native(), kLargestIniFile >> 20));
  std::ostringstream text;
  text << stream.rdbuf();
  if (text.view().find('\0') != std::string_view::npos)
    throw std::runtime_error(file.native() + ": not UTF-8 text; save the rules as UTF-8");
  return instrument::plainly_spelled(text.view());
}

// A section that stands twice in one file is one section.
std::map<std::string, IniSection> parse_ini(const fs::path& file) {
  std::map<std::string, IniSection> sections;
  IniSection* section = nullptr;
  const Words lines = absl::StrSplit(read_ini_text(file), '\n');
  for (auto next = lines.begin(); next != lines.end();) {
    const std::string line = stripped(*next++);
    if (line.empty() || line.starts_with(';') || line.starts_with('#')) continue;
    const Place place{file, static_cast<size_t>(next - lines.begin())};
    if (line.starts_with('[')) {
      const size_t end = line.find(']');
      if (end == std::string::npos) throw place.error("the section's name lacks its ']'");
      section = &sections.try_emplace(stripped(line.substr(1, end - 1)), IniSection{place, {}}).first->second;
      continue;
    }
    const size_t equals = line.find('=');
    if (equals == std::string::npos || equals == 0)
      throw place.error(
          "expected '[section]', 'key = value' or '; comment'; a value cannot go on in the next line");
    if (section == nullptr) throw place.error("this key comes before the first section, such as [tracer]");

    IniEntry entry{stripped(line.substr(0, equals)), stripped(line.substr(equals + 1)), place};
    if (entry.value.starts_with("<<<")) {
      const std::string tag = stripped(entry.value.substr(3));
      const auto end =
          std::find_if(next, lines.end(), [&](const auto& text) { return stripped(text) == tag; });
      if (end == lines.end()) throw place.error(fmt::format("no line '{}' ends this block", tag));
      entry.value = fmt::format("{}\n", fmt::join(next, end, "\n"));
      next = end + 1;
    }
    section->entries.push_back(std::move(entry));
  }
  return sections;
}

}  // namespace

std::string Place::says(std::string_view text) const { return fmt::format("{}:{}: {}", file, line, text); }

std::vector<IniItem> IniEntry::items() const {
  if (value.ends_with('\n')) return {{value, {place.file, place.line + 1}}};  // A block.
  std::vector<IniItem> items;
  for (size_t at = 0; (at = value.find_first_not_of(" ,", at)) != std::string::npos;) {
    if (value[at] == ';' || value.compare(at, 2, "# ") == 0) break;
    const bool quoted = is_quote(value[at]);
    const size_t end = quoted ? after_quoted_item(*this, at) : after_bare_item(value, at);
    const size_t margin = quoted ? 1 : 0;
    std::string text = stripped(value.substr(at + margin, end - at - 2 * margin));
    if (!text.empty()) items.push_back({std::move(text), place});
    at = end;
  }
  return items;
}

std::vector<IniItem> IniSection::items(std::string_view key) const {
  std::vector<IniItem> items;
  for (const IniEntry& entry : entries) {
    if (entry.key == key) std::ranges::move(entry.items(), std::back_inserter(items));
  }
  return items;
}

const IniSection* IniFiles::find(const std::string& name) const {
  const auto found = sections_.find(name);
  return found != sections_.end() ? &found->second : nullptr;
}

void IniFiles::read(const fs::path& file, int depth) {
  std::error_code error;
  const fs::path real_path = fs::canonical(file, error);
  if (!error && !real_paths_.insert(real_path).second) return;
  files_.push_back(file);
  std::map<std::string, IniSection> sections = parse_ini(file);
  const auto includes = sections.extract("includes");
  sections_.merge(sections);
  if (includes) read_includes(includes.mapped(), depth);
}

void IniFiles::read_includes(const IniSection& section, int depth) {
  for (const IniItem& include : section.items("include")) {
    if (depth == kDeepestIniNesting)
      throw include.place.error(fmt::format("includes can be nested {} deep", kDeepestIniNesting));
    read(locate(include), depth + 1);
  }
}

fs::path IniFiles::locate(const IniItem& include) const {
  Folders folders = {""};
  folders.insert(folders.end(), search_path_.begin(), search_path_.end());
  folders.push_back(fs::path(include.place.file).parent_path());
  folders.insert(folders.end(), installed_.begin(), installed_.end());
  Words tried;
  for (const fs::path& folder : folders) {
    std::error_code error;
    if (fs::is_regular_file(folder / include.text, error)) return folder / include.text;
    const std::string name = folder.empty() ? "the current folder" : folder;
    if (std::ranges::count(tried, name) == 0) tried.push_back(name);
  }
  throw include.place.error(
      fmt::format("the included file '{}' is not in {}; name its folder with --rules-path", include.text,
                  fmt::join(tried, " or ")));
}

}  // namespace calltape::driver
