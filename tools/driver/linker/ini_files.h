// The syntax of the RTEMS trace linker's INI files, and how they include each other.
//
// inih cannot read them: they have `<<<CODE` blocks, a `;` inside a value belongs to it, and an indented line
// is a line of its own.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tools/driver/words.h"

namespace calltape::driver {

struct Place {
  std::string file;
  size_t line = 0;

  // `FILE:LINE: text`
  [[nodiscard]] std::string says(std::string_view text) const;
  [[nodiscard]] std::runtime_error error(std::string_view text) const {
    return std::runtime_error(says(text));
  }
};

struct IniItem {
  std::string text;
  Place place;
};

struct IniEntry {
  std::string key;
  std::string value;
  Place place;

  // The parts between commas, without their quotes. Empty ones are left out, and so is a comment at the end.
  // A comma inside quotes or parentheses separates nothing.
  [[nodiscard]] std::vector<IniItem> items() const;
};

struct IniSection {
  Place place;
  std::vector<IniEntry> entries;  // In their order. Keys may repeat.

  // Those of all entries with this key.
  [[nodiscard]] std::vector<IniItem> items(std::string_view key) const;
};

// No chain of includes, or of sections that name sections, may be longer. The trace linker allows 32.
inline constexpr int kDeepestIniNesting = 64;

// All methods throw std::runtime_error, with the file and line where there is one.
class IniFiles {
 public:
  using Folders = std::vector<std::filesystem::path>;

  // An included file is looked for in the current folder, in `search_path`, beside the file that names it,
  // and in `installed`.
  IniFiles(Folders search_path, Folders installed)
      : search_path_(std::move(search_path)), installed_(std::move(installed)) {}

  // Also reads what its [includes] section names. A file is read only once, so cycles do no harm.
  void read(const std::filesystem::path& file) { read(file, 0); }
  // Reads the files that the section's `include` keys name.
  void read_includes(const IniSection& section) { read_includes(section, 0); }

  // Where several files have the section, that of the first. It stays valid when more files are read.
  [[nodiscard]] const IniSection* find(const std::string& name) const;
  [[nodiscard]] const std::map<std::string, IniSection>& sections() const { return sections_; }
  [[nodiscard]] const Words& files() const { return files_; }

 private:
  void read(const std::filesystem::path& file, int depth);
  void read_includes(const IniSection& section, int depth);
  [[nodiscard]] std::filesystem::path locate(const IniItem& include) const;

  Folders search_path_;
  Folders installed_;
  Words files_;
  std::set<std::filesystem::path> real_paths_;
  std::map<std::string, IniSection> sections_;
};

}  // namespace calltape::driver
