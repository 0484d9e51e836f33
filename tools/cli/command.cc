#include "tools/cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <iostream>
#include <map>

#include "tools/views/terminal.h"

namespace calltape {

class CommandLine {
 public:
  CommandLine(const std::vector<CommandEntry>& entries, const std::string& examples,
              const std::string& first_word) {
    // Declaring all commands' options would take longer than a short command does.
    const bool is_named =
        std::ranges::any_of(entries, [&](const CommandEntry& entry) { return first_word == entry.name; });
    app_.formatter(std::make_shared<HelpFormatter>(commands_));
    app_.set_version_flag("--version", "calltape " CALLTAPE_VERSION, "Print the version and exit");
    app_.require_subcommand(0, 1)->footer(examples)->group("Commands");
    for (const CommandEntry& entry : entries) {
      Command& command =
          commands_.try_emplace(entry.name, *app_.add_subcommand(entry.name, entry.summary)).first->second;
      if (entry.declare != nullptr && (!is_named || first_word == entry.name)) entry.declare(command);
    }
  }

  int run(std::vector<std::string> words) {
    if (words.empty()) {
      std::cerr << app_.help();
      return kUsageStatus;
    }
    const auto named = commands_.find(words.front());
    if (named == commands_.end() && !words.front().starts_with('-'))
      return usage_error("'" + words.front() + "' is not a command");
    if (named != commands_.end() && named->second.program_ != nullptr) {
      take_program(named->second, words);
    } else {
      std::signal(SIGPIPE, SIG_IGN);  // A program that is started would inherit it.
    }
    try {
      std::ranges::reverse(words);  // CLI11 takes them from the back.
      app_.parse(words);
      return named != commands_.end() ? named->second.action() : usage_error("name a command");
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      return usage_error(error.what());
    } catch (const UsageError& error) {
      return usage_error(error.what());
    }
  }

 private:
  static constexpr int kUsageStatus = 2;

  class HelpFormatter : public CLI::Formatter {
   public:
    explicit HelpFormatter(const std::map<std::string, Command>& commands) : commands_(commands) {
      label("SUBCOMMAND", "COMMAND");
      label("Positionals", "Arguments");
      column_width(24);
    }

    std::string make_usage(const CLI::App* app, std::string name) const override {
      const auto command = commands_.find(app->get_name());
      if (command == commands_.end() || command->second.usage_.empty())
        return Formatter::make_usage(app, std::move(name));
      return "Usage: " + name + " " + command->second.usage_ + "\n";
    }

   private:
    const std::map<std::string, Command>& commands_;
  };

  // CLI11 must not see the program's words: it would rewrite some, such as `[a,b]`.
  static void take_program(const Command& command, std::vector<std::string>& words) {
    auto word = words.begin() + 1;
    while (word != words.end() && word->starts_with('-') && *word != "--") {
      const CLI::Option* option = command.app_.get_option_no_throw(*word++);
      if (option != nullptr && option->get_items_expected_min() > 0 && word != words.end()) ++word;
    }
    command.program_->assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
    words.erase(word, words.end());
  }

  [[nodiscard]] int usage_error(const std::string& message) const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    print_error(message + "\nSee `calltape " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") +
                "--help`.");
    return kUsageStatus;
  }

  CLI::App app_{"calltape records the function calls of a C or C++ program, and shows them.", "calltape"};
  std::map<std::string, Command> commands_;
};

void Command::examples(const std::string& text) { app_.footer(text); }

void Command::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help)->group(group_);
}

void Command::option(const std::string& name, const std::string& placeholder,
                     std::function<void(const std::string&)> take, const std::string& help) {
  const auto store = [name, take = std::move(take)](const std::string& text) {
    try {
      take(text);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(name.substr(name.find("--")), error.what());
    }
  };
  app_.add_option_function<std::string>(name, store, help)->type_name(placeholder)->group(group_);
}

void Command::text(const std::string& name, const std::string& placeholder, std::string& target,
                   const std::string& help) {
  option(name, placeholder, [&target](const std::string& text) { target = text; }, help);
}

void Command::repeated(const std::string& name, const std::string& placeholder,
                       std::vector<std::string>& target, const std::string& help) {
  app_.add_option(name, target, help)->allow_extra_args(false)->option_text(placeholder)->group(group_);
}

void Command::arguments(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  app_.add_option(name, target, help)->type_name("");
}

int run_command(const std::vector<CommandEntry>& entries, const std::string& examples,
                std::vector<std::string> words) {
  CommandLine line(entries, examples, words.empty() ? "" : words.front());
  return line.run(std::move(words));
}

uint32_t parse_count(const std::string& text) {
  uint32_t count = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || rest != end || count == 0) {
    throw std::runtime_error("'" + text + "' is not a whole number above zero");
  }
  return count;
}

}  // namespace calltape
