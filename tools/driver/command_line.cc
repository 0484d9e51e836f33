#include "tools/driver/command_line.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace calltape::driver {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

// gcc, cc, clang++-19, x86_64-linux-gnu-g++-12.
bool is_named_like_a_compiler(const std::string& word) {
  std::string name = std::filesystem::path(word).filename();
  name.erase(name.find_last_not_of("-.0123456789") + 1);
  name.erase(0, name.rfind('-') + 1);
  const bool is_assignment = word.find('=') != std::string::npos;
  return !is_assignment && is_one_of(name, {"cc", "c++", "gcc", "g++", "clang", "clang++"});
}

// The next word is this option's value, not an input.
bool takes_value(std::string_view option) {
  // clang-format off
  return is_one_of(option, {
      "-o", "--output", "-x", "-A", "-B", "-D", "-I", "-L", "-T", "-U", "-e", "-l", "-u", "-z",
      "-MF", "-MJ", "-MQ", "-MT", "-Xanalyzer", "-Xassembler", "-Xclang", "-Xlinker", "-Xpreprocessor", "-mllvm",
      "-idirafter", "-imacros", "-imultilib", "-include", "-include-pch", "-iprefix", "-iquote", "-isysroot",
      "-isystem", "-isystem-after", "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-cxx-isystem",
      "-aux-info", "-dumpbase", "-dumpbase-ext", "-dumpdir", "-resource-dir", "-rpath", "-specs", "-target",
      "-wrapper", "--config", "--param", "--serialize-diagnostics", "--sysroot"});
  // clang-format on
}

bool chooses_target(std::string_view option) {
  return option.starts_with("--target=") || option.starts_with("--config=") ||
         is_one_of(option, {"-m16", "-m32", "-mx32", "-m64", "-mbig-endian", "-mlittle-endian"});
}

bool is_header(const std::string& input, std::string_view language) {
  if (language != "none") return language.ends_with("-header");
  return is_one_of(std::filesystem::path(input).extension().native(),
                   {".h", ".H", ".hh", ".hp", ".hpp", ".HPP", ".hxx", ".h++", ".tcc"});
}

struct SortedArguments {
  Words compiler_options;  // Without their separate values.
  Words target_options;
  Words linker_options;  // Without leading dashes, since the linker takes one or two, and without `=VALUE`.
  std::string output = "a.out";
  bool has_header = false;
  bool has_other_input = false;
};

void add_linker_words(SortedArguments& sorted, const Words& words) {
  sorted.has_other_input = true;
  for (const std::string& word : expand_response_files(words)) {
    if (!word.starts_with('-')) continue;
    const std::string option = word.substr(word.starts_with("--") ? 2 : 1);
    sorted.linker_options.push_back(option.substr(0, option.find('=')));
  }
}

SortedArguments sort_arguments(const Words& words) {
  SortedArguments sorted;
  std::string language = "none";
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string value = takes_value(word) && i + 1 < words.size() ? words[++i] : "";
    if (word == "-" || !word.starts_with('-')) {
      (is_header(word, language) ? sorted.has_header : sorted.has_other_input) = true;
    } else if (word.starts_with("-x")) {
      language = word.substr(2) + value;
    } else if (word == "--output" || word.starts_with("--output=")) {
      sorted.output = word == "--output" ? value : word.substr(word.find('=') + 1);
    } else if (word.starts_with("-o")) {
      sorted.output = word.substr(2) + value;
    } else if (word.starts_with("-l")) {
      sorted.has_other_input = true;
    } else if (word.starts_with("-Wl,")) {
      add_linker_words(sorted, absl::StrSplit(word.substr(4), ','));
    } else if (word == "-Xlinker") {
      add_linker_words(sorted, {value});
    } else if (word == "-target" || word == "--config") {
      append(sorted.target_options, {word, value});
    } else if (chooses_target(word)) {
      sorted.target_options.push_back(word);
    } else {
      sorted.compiler_options.push_back(word);
    }
  }
  return sorted;
}

bool has_any(const Words& words, std::initializer_list<std::string_view> choices) {
  return std::ranges::find_first_of(words, choices) != words.end();
}

}  // namespace

bool is_launcher(const std::string& word) {
  return is_one_of(std::filesystem::path(word).filename().native(), {"ccache", "sccache", "distcc", "icecc"});
}

Command split_command(const Words& words) {
  const auto first_option =
      std::ranges::find_if(words, [](const auto& word) { return word.starts_with('-'); });
  auto compiler = std::find_if(words.begin(), first_option, is_named_like_a_compiler);
  if (compiler == first_option) compiler = std::find_if_not(words.begin(), first_option, is_launcher);
  if (compiler == first_option) compiler = words.begin();
  return {Words(words.begin(), compiler + 1), Words(compiler + 1, words.end())};
}

Job classify(const Words& arguments) {
  const SortedArguments sorted = sort_arguments(expand_response_files(arguments));
  const Words& compiler = sorted.compiler_options;
  const Words& linker = sorted.linker_options;

  if (!sorted.has_other_input) return sorted.has_header ? Job::kCompile : Job::kQuery;
  if (has_any(compiler, {"-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only", "--analyze", "--assemble",
                         "--compile", "--precompile", "--preprocess", "-emit-ast"}) ||
      has_any(linker, {"r", "i", "Ur", "relocatable"})) {
    return Job::kCompile;
  }
  if (has_any(compiler, {"-shared", "--shared"}) || has_any(linker, {"shared", "Bshareable"})) {
    return Job::kSharedObject;
  }
  if (has_any(compiler, {"-static", "--static", "-static-pie", "--static-pie"}))
    return Job::kStaticExecutable;
  return has_any(linker, {"version-script", "exclude-libs"}) ? Job::kHidingExecutable : Job::kExecutable;
}

Words target_options(const Words& arguments) {
  return sort_arguments(expand_response_files(arguments)).target_options;
}

std::string output_path(const Words& arguments) {
  return sort_arguments(expand_response_files(arguments)).output;
}

Words options_for_plain_c(const Words& arguments) {
  static constexpr auto kKept = std::to_array<std::string_view>({"-m",
                                                                 "-f",
                                                                 "-g",
                                                                 "-i",
                                                                 "-B",
                                                                 "-D",
                                                                 "-I",
                                                                 "-U",
                                                                 "-Wa,",
                                                                 "-Wp,",
                                                                 "-Xassembler",
                                                                 "-Xclang",
                                                                 "-Xpreprocessor",
                                                                 "-nostdinc",
                                                                 "-pthread",
                                                                 "-qrtems",
                                                                 "-resource-dir",
                                                                 "-specs",
                                                                 "-std=",
                                                                 "-target",
                                                                 "--config",
                                                                 "--gcc-",
                                                                 "--specs",
                                                                 "--sysroot",
                                                                 "--target"});
  static constexpr auto kDropped = std::to_array<std::string_view>(
      {"-flto", "-ffat-lto", "-fwhole-program", "-fvirtual-function", "-fsanitize", "-fprofile", "-fcoverage",
       "-ftest-coverage", "-finstrument", "-fxray", "-fkeep", "-fpie", "-fPIE", "-gsplit-dwarf", "-std=c++",
       "-std=gnu++"});
  const Words words = expand_response_files(arguments);
  Words options;
  for (auto word = words.begin(); word != words.end();) {
    const auto begins_word = [&](std::string_view prefix) { return word->starts_with(prefix); };
    const auto end = word + (takes_value(*word) && word + 1 != words.end() ? 2 : 1);
    if (std::ranges::any_of(kKept, begins_word) && std::ranges::none_of(kDropped, begins_word))
      options.insert(options.end(), word, end);
    word = end;
  }
  return options;
}

}  // namespace calltape::driver
