#include "tools/driver/linker/tracer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "tools/driver/process.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

// GCC passes all of its options on in one variable, and Linux gives that 128 KiB.
constexpr size_t kMostNameBytes = 100'000;

// Of [tracer], of function sets and of lists. One section may serve as several of those.
bool is_known_key(const std::string& key) {
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"name", "bsp", "options", "include", "functions", "signatures", "headers", "header", "defines",
       "define", "traces", "trace", "enables", "enable", "triggers", "trigger", "generator"});
  return std::ranges::count(kKeys, key) != 0;
}

const std::string& function_name(const IniItem& item) {
  const auto fits = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c >= 0x80 || c == '_' || c == '$' || c == ':' || c == '~';
  };
  if (!std::ranges::all_of(item.text, fits)) {
    throw item.place.error(fmt::format(
        "'{}' is not a function's name; commas separate names, and patterns are for --only", item.text));
  }
  return item.text;
}

Prototype parse_prototype(const IniEntry& entry, size_t function_set) {
  Words types;
  for (IniItem& item : entry.items()) types.push_back(std::move(item.text));
  if (types.size() < 2) {
    throw entry.place.error(
        fmt::format("the signature of '{}' needs the type of its result and then those of its arguments, or "
                    "'void' for none",
                    entry.key));
  }
  if (types.size() == 2 && types.back() == "void") types.pop_back();
  return {types.front(), Words(types.begin() + 1, types.end()), entry.place, function_set};
}

// Takes the steps of the trace linker in its order, since a later one may need what an earlier one includes.
class TracerReader {
 public:
  TracerReader(IniFiles& ini, const IniSection& top, Tracer& tracer)
      : ini_(ini), top_(top), tracer_(tracer) {}

  void run() {
    check_keys(top_);
    ini_.read_includes(top_);
    for (const IniItem& name : top_.items("options")) read_options(name);
    tracer_.defines = gather(top_, "defines", "define");
    for (const IniItem& name : top_.items("functions")) read_function_set(section(name));
    read_traces();
    read_generator();
  }

 private:
  void note(const Place& place, std::string_view text) { tracer_.notes.push_back(place.says(text)); }

  [[nodiscard]] const IniSection& section(const IniItem& name) const {
    if (const IniSection* found = ini_.find(name.text)) return *found;
    throw name.place.error(fmt::format("there is no section [{}] here or in an included file", name.text));
  }

  // A key that is misspelt would leave functions out in silence.
  void check_keys(const IniSection& section) {
    if (!checked_sections_.insert(&section).second) return;
    for (const IniEntry& entry : section.entries) {
      if (!is_known_key(entry.key))
        note(entry.place, fmt::format("the key '{}' means nothing here", entry.key));
    }
  }

  // The `item_key` items of a section, and of all that it leads to through `list_key`.
  [[nodiscard]] Tracer::Lines gather(const IniSection& start, std::string_view list_key,
                                     std::string_view item_key) {
    Tracer::Lines items;
    std::set<const IniSection*> seen;
    const auto visit = [&](const auto& self, const IniSection& current, int depth) -> void {
      if (!seen.insert(&current).second) return;
      std::ranges::move(current.items(item_key), std::back_inserter(items));
      for (const IniItem& name : current.items(list_key)) {
        if (depth == kDeepestIniNesting)
          throw name.place.error(fmt::format("sections can be nested {} deep", kDeepestIniNesting));
        check_keys(section(name));
        self(self, section(name), depth + 1);
      }
    };
    visit(visit, start, 0);
    return items;
  }

  // The other options choose the trace linker's compiler and output. Here the command line does that.
  void read_options(const IniItem& name) {
    const IniSection* options = ini_.find(name.text);
    if (options == nullptr)
      return note(name.place, fmt::format("there is no section [{}], so it gives no options", name.text));
    for (const IniEntry& entry : options->entries) {
      if (entry.key == "cflags") append(tracer_.cflags, split_response_file(entry.value));
    }
    const auto cancels = [](const IniItem& item) {
      return item.text == "global-on" || item.text == "disable";
    };
    all_enabled_ |= std::ranges::any_of(options->items("gen-enables"), cancels);
    all_trigger_ |= std::ranges::any_of(options->items("gen-triggers"), cancels);
  }

  // Within a set a later section's signature wins; among sets, the first.
  void read_function_set(const IniSection& set) {
    if (!known_sets_.insert(&set).second) return;
    check_keys(set);
    ini_.read_includes(set);
    std::map<std::string, Prototype> of_set;
    for (const IniItem& name : set.items("signatures")) {
      std::map<std::string, Prototype> of_section;
      for (const IniEntry& entry : section(name).entries) {
        const Prototype prototype = parse_prototype(entry, tracer_.function_sets.size());
        const Prototype& first = of_section.try_emplace(entry.key, prototype).first->second;
        if (first.result != prototype.result || first.arguments != prototype.arguments) {
          throw entry.place.error(
              fmt::format("'{}' has another signature in line {}", entry.key, first.place.line));
        }
      }
      of_section.merge(of_set);
      of_set = std::move(of_section);
    }
    prototypes_.merge(of_set);
    Tracer::Lines& lines = tracer_.function_sets.emplace_back(gather(set, "defines", "define"));
    std::ranges::move(gather(set, "headers", "header"), std::back_inserter(lines));
  }

  TracedFunction& add_function(const IniItem& name) {
    TracedFunction& function =
        tracer_.functions.try_emplace(function_name(name), TracedFunction{name.place}).first->second;
    if (const auto found = prototypes_.find(name.text); found != prototypes_.end())
      function.prototype = found->second;
    return function;
  }

  void read_traces() {
    for (const IniItem& name : gather(top_, "traces", "trace")) add_function(name);
    if (tracer_.functions.empty())
      throw top_.place.error(
          "[tracer] traces no function: its 'traces' must name sections with 'trace' keys");

    const Tracer::Lines enable_items = gather(top_, "enables", "enable");
    std::set<std::string> enables;
    for (const IniItem& name : enable_items) enables.insert(function_name(name));
    for (auto& [name, function] : tracer_.functions)
      function.enabled = all_enabled_ || enables.empty() || enables.contains(name);
    for (const IniItem& name : gather(top_, "triggers", "trigger")) {
      if (!all_trigger_) add_function(name).trigger = true;
    }
    std::erase_if(enables, [&](const std::string& name) { return tracer_.functions.contains(name); });
    const auto first =
        std::ranges::find_if(enable_items, [&](const IniItem& name) { return enables.contains(name.text); });
    if (first != enable_items.end())
      note(first->place, fmt::format("enabled, but not among the traces: {}", fmt::join(enables, ", ")));

    size_t bytes = 0;
    for (const auto& [name, function] : tracer_.functions) {
      bytes += (name.size() + 1) * (function.trigger || !function.enabled ? 2 : 1);
      if (bytes > kMostNameBytes) {
        throw top_.place.error(fmt::format(
            "the lists of functions can have {} bytes in all; use patterns with --only and --values",
            kMostNameBytes));
      }
    }
  }

  // Signatures may rely on the generator's headers.
  void read_generator() {
    Tracer::Lines names = gather(top_, "traces", "generator");
    const IniSection* fallback = ini_.find("default-generator");
    if (names.empty() && fallback != nullptr) names = fallback->items("generator");
    if (names.empty()) return;
    note(names.front().place,
         fmt::format("generator code is not run: calls go to the tape instead of '{}'", names.front().text));
    if (const IniSection* generator = ini_.find(names.front().text)) {
      ini_.read_includes(*generator);
      tracer_.generator_headers = gather(*generator, "headers", "header");
    }
  }

  IniFiles& ini_;
  const IniSection& top_;
  Tracer& tracer_;
  std::set<const IniSection*> known_sets_;
  std::set<const IniSection*> checked_sections_;
  std::map<std::string, Prototype> prototypes_;
  bool all_enabled_ = false;
  bool all_trigger_ = false;  // So there is nothing to wait for.
};

}  // namespace

bool is_ini_file(const fs::path& file) { return absl::EqualsIgnoreCase(file.extension().native(), ".ini"); }

IniFiles::Folders installed_ini_folders(const fs::path& compiler) {
  Words programs = program_folders();
  if (compiler.has_parent_path()) programs.insert(programs.begin(), compiler.parent_path());
  IniFiles::Folders folders;
  for (const std::string& folder : programs) {
    std::error_code error;
    const fs::path found = fs::canonical(fs::path(folder) / "../share/rtems/trace-linker", error);
    if (!error) folders.push_back(found);
  }
  return folders;
}

Tracer read_tracer(const fs::path& file, IniFiles ini) {
  Tracer tracer;
  ini.read(file);
  if (const IniSection* top = ini.find("tracer")) {
    TracerReader(ini, *top, tracer).run();
  } else {
    for (const auto& [name, section] : ini.sections()) {
      if (absl::EqualsIgnoreCase(name, "tracer")) throw section.place.error("write [tracer] in lower case");
    }
    tracer.notes.push_back(file.native() + " has no [tracer] section, so it changes nothing");
  }
  tracer.files = ini.files();
  return tracer;
}

void select_functions(const Tracer& tracer, bool can_switch, instrument::Selection& selection) {
  std::map<std::string_view, Words> lists;
  for (const auto& [name, function] : tracer.functions) {
    lists[function.prototype ? "signatures" : "traces"].push_back(name);
    if (function.trigger) {
      lists["triggers"].push_back(name);
    } else if (!function.enabled && can_switch) {
      lists["disabled"].push_back(name);
    } else if (!function.enabled) {
      selection.set("skip", name);
    }
  }
  for (const auto& [key, names] : lists) selection.set(key, fmt::format("{}", fmt::join(names, ",")));
  for (const std::string& file : tracer.files) selection.set("depends", file);
}

}  // namespace calltape::driver
