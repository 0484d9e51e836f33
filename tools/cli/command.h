// One command of the tool, as its own file declares it. Hides CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tools/views/terminal.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace calltape {

// Options write to variables that must outlive the parse: keep them in what `action` captures.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  // Options that are added from now on are listed under this title.
  void group(std::string title) { group_ = std::move(title); }
  void examples(const std::string& text);
  void usage(std::string text) { usage_ = std::move(text); }

  void flag(const std::string& name, bool& target, const std::string& help);
  // `take` may reject the text with std::runtime_error.
  void option(const std::string& name, const std::string& placeholder,
              std::function<void(const std::string&)> take, const std::string& help);
  void text(const std::string& name, const std::string& placeholder, std::string& target,
            const std::string& help);
  // Each use takes one word, so that an argument may follow.
  void repeated(const std::string& name, const std::string& placeholder, std::vector<std::string>& target,
                const std::string& help);
  void arguments(const std::string& name, std::vector<std::string>& target, const std::string& help);
  // Takes the words after `--`, or from the first that is neither an option nor its value, as they are.
  void program(std::vector<std::string>& target) { program_ = &target; }

  template <typename Value, typename Parser>
  void parsed(const std::string& name, const std::string& placeholder, Value& target, const Parser& parse,
              const std::string& help) {
    option(
        name, placeholder,
        [parse = std::decay_t<Parser>(parse), &target](const std::string& text) { target = parse(text); },
        help);
  }

  // The help calls the choice that `target` has now the default.
  template <typename Value>
  void choice(const std::string& name, const std::string& placeholder, Value& target,
              const std::vector<std::pair<std::string, Value>>& choices, const std::string& help) {
    std::string list;
    for (const auto& [word, value] : choices)
      list += (list.empty() ? "" : ", ") + word + (value == target ? " (default)" : "");
    const auto parse = [choices, list](const std::string& text) {
      for (const auto& [word, value] : choices) {
        if (word == text) return value;
      }
      throw std::runtime_error("'" + text + "' is none of " + list);
    };
    parsed(name, placeholder, target, parse, help + ": " + list);
  }

  // Runs after the parse, and returns the exit status.
  std::function<int()> action;

 private:
  friend class CommandLine;

  CLI::App& app_;
  std::string group_ = "Options";
  std::string usage_;
  std::vector<std::string>* program_ = nullptr;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  void (*declare)(Command&);  // Null for a command that main() runs by itself.
};

// Parses the words after the tool's name, and runs the command. Returns the exit status.
int run_command(const std::vector<CommandEntry>& entries, const std::string& examples,
                std::vector<std::string> words);

// A whole number above zero.
uint32_t parse_count(const std::string& text);

}  // namespace calltape
