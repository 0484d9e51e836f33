#include "instrument/names.h"

#include <cxxabi.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>

#include "instrument/pattern.h"

namespace calltape::instrument {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kOperator = "operator";

bool is_word_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// The length of the first of `choices` that `text` starts with, or 0.
template <size_t N>
size_t prefix_length(std::string_view text, const std::array<std::string_view, N>& choices) {
  for (const std::string_view choice : choices) {
    if (text.starts_with(choice)) return choice.size();
  }
  return 0;
}

size_t word_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && is_word_character(text[length])) ++length;
  return length;
}

// The length of what follows the keyword in the name of an operator; 0 for a conversion.
size_t operator_symbol_length(std::string_view text) {
  static constexpr auto kSymbols = std::to_array<std::string_view>(
      {"<=>", "<<=", ">>=", "->*", "()", "[]", "->", "<<", ">>", "<=", ">=", "==", "!=",
       "&&",  "||",  "++",  "--",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<",
       ">",   "+",   "-",   "*",   "/",  "%",  "&",  "|",  "^",  "~",  "!",  "=",  ","});
  static constexpr std::string_view kLiteral = "\"\" ";
  if (text.starts_with(kLiteral)) return kLiteral.size() + word_length(text.substr(kLiteral.size()));
  return prefix_length(text, kSymbols);
}

// The length of the (), [] or {} group that starts `text`, or all of `text` if the group is not closed.
size_t group_length(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[' || text[i] == '{') ++depth;
    if ((text[i] == ')' || text[i] == ']' || text[i] == '}') && --depth == 0) return i + 1;
  }
  return text.size();
}

// The length of the template arguments that start `text`, or 0 if its `<` is never closed.
size_t template_arguments_length(std::string_view text) {
  // These belong to expressions. A bare `>>` does not: the demangler writes it after an empty pack.
  static constexpr auto kOperators = std::to_array<std::string_view>({"<<", "<=", ">=", "->"});
  int depth = 1;
  for (size_t i = 1; i < text.size();) {
    const std::string_view rest = text.substr(i);
    if (const size_t word = word_length(rest); word != 0) {
      i += word + (rest.substr(0, word) == kOperator ? operator_symbol_length(rest.substr(word)) : 0);
    } else if (const size_t symbol = prefix_length(rest, kOperators); symbol != 0) {
      i += symbol;
    } else if (text[i - 1] == ')' && rest.starts_with(">>") && rest.size() > 2 && !rest.starts_with(">>()")) {
      i += 2;
    } else if (rest[0] == '(' || rest[0] == '[' || rest[0] == '{') {
      i += group_length(rest);
    } else {
      if (rest[0] == '<' && text[i - 1] != ')') ++depth;
      if (rest[0] == '>' && --depth == 0) return i + 1;
      ++i;
    }
  }
  return 0;
}

// What follows the parenthesised group that starts `text` and the qualifiers of a member function.
std::string_view after_parameters(std::string_view text) {
  static constexpr auto kQualifiers =
      std::to_array<std::string_view>({" const", " volatile", " restrict", " &&", " &"});
  text.remove_prefix(group_length(text));
  while (const size_t length = prefix_length(text, kQualifiers)) text.remove_prefix(length);
  return text;
}

// Whether `text` can follow the parameters of a function's name: nothing, a local entity, or the rest of a
// return type that is written around the name.
bool can_follow_parameters(std::string_view text) {
  return text.empty() || text.starts_with("::") || text.starts_with(')');
}

// Reads a demangled name from left to right. All before a space turns out to have been the return type.
class Shortener {
 public:
  explicit Shortener(std::string_view demangled) : rest_(demangled) {}

  std::string run() && {
    while (!rest_.empty()) step();
    return std::move(name_);
  }

 private:
  void step() {
    if (consume(rest_, "(anonymous namespace)::")) return;
    if (const size_t length = word_length(rest_); length != 0) return read_word(length);
    switch (rest_.front()) {
      case '(':
        return read_parenthesis();
      case '{':
        return read_unnamed_entity();
      case '[':
        return rest_.remove_prefix(group_length(rest_));
      case '<':
        return rest_.remove_prefix(std::max<size_t>(template_arguments_length(rest_), 1));
      case ' ':
      case '*':
      case '&':
        name_.clear();
        return rest_.remove_prefix(1);
      default:
        return copy(1);
    }
  }

  void read_word(size_t length) {
    const std::string_view word = rest_.substr(0, length);
    copy(length);
    if (word == "decltype" && rest_.starts_with(" (")) {
      rest_.remove_prefix(1 + group_length(rest_.substr(1)));
    } else if (word == kOperator) {
      read_operator();
    }
  }

  void read_operator() {
    if (const size_t length = operator_symbol_length(rest_); length != 0) {
      copy(length);
      if (rest_.starts_with(" <")) rest_.remove_prefix(1);
      return;
    }
    // `new[]`, `co_await` or a type, which may hold spaces and parentheses of its own.
    while (!rest_.empty()) {
      if (rest_.starts_with("[abi:")) {
        rest_.remove_prefix(group_length(rest_));
      } else if (rest_.front() == '<') {
        rest_.remove_prefix(std::max<size_t>(template_arguments_length(rest_), 1));
      } else if (consume(rest_, "(anonymous namespace)::")) {
        continue;
      } else if (rest_.front() != '(') {
        copy(1);
      } else if (can_follow_parameters(after_parameters(rest_))) {
        return;
      } else {
        copy(group_length(rest_));
      }
    }
  }

  void read_parenthesis() {
    const std::string_view after = after_parameters(rest_);
    if (name_.empty() || !can_follow_parameters(after)) {
      // Part of a return type such as `void (*name(int))(char)`, so the name is inside or further on.
      rest_.remove_prefix(1);
    } else {
      rest_ = after.starts_with("::") ? after : std::string_view();
    }
  }

  // `{lambda(int)#1}` or `{unnamed type#1}`.
  void read_unnamed_entity() {
    const std::string_view entity = rest_.substr(0, group_length(rest_));
    const size_t number = entity.rfind('#');
    if (!entity.starts_with("{lambda") || number == kNowhere) return copy(entity.size());
    name_.append("{lambda").append(entity.substr(number));
    rest_.remove_prefix(entity.size());
  }

  void copy(size_t length) {
    name_.append(rest_.substr(0, length));
    rest_.remove_prefix(length);
  }

  std::string_view rest_;
  std::string name_;
};

// Equality comes first, so that `operator[]` needs no quoting.
bool glob(const std::string& pattern, std::string_view text) {
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

// Whether the pattern is several, with commas or spaces between them. Taken as one, it could match nothing.
bool is_list(std::string_view pattern) {
  const auto has = [&](std::string_view text) { return pattern.find(text) != kNowhere; };
  if (has(",file:") || has(", file:")) return true;
  if (pattern.starts_with("file:") && !pattern.starts_with("file::")) return false;
  pattern = pattern.substr(0, pattern.rfind(" file:"));
  if (pattern.find_first_of("(<[\\") != kNowhere || has(kOperator) || has(" function for ")) return false;
  // A wildcard may stand for the brackets around parameters, between which a comma has a space after it.
  const bool has_wildcard = pattern.find_first_of("*?") != kNowhere;
  return has_wildcard ? has(",") && !has(", ") && !has(",*") : has(",") || has(" ");
}

}  // namespace

std::string demangle(std::string_view linkage_name) {
  std::string name(linkage_name);
  // Without this test the demangler reads `f` as the type `float`.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return demangled ? std::string(demangled.get()) : name;
}

std::string short_name(std::string_view demangled) {
  static constexpr auto kDescriptions = std::to_array<std::string_view>(
      {"non-virtual thunk to ", "virtual thunk to ", "covariant return thunk to ", "TLS init function for ",
       "TLS wrapper function for ", "transaction clone for ", "non-transaction clone for "});
  static constexpr std::string_view kClone = " [clone ";

  const std::string_view description = demangled.substr(0, prefix_length(demangled, kDescriptions));
  // An asm label may hold spaces and the like, but has no return type to drop.
  if (description.empty() && demangled.find_first_of("(<[") == kNowhere) return std::string(demangled);
  demangled.remove_prefix(description.size());
  const std::string_view function = demangled.substr(0, demangled.find(kClone));

  std::string name = std::string(description) + Shortener(function).run();
  for (std::string_view rest = demangled.substr(function.size()); consume(rest, kClone);) {
    const std::string_view suffix = rest.substr(0, rest.find(']'));
    name += suffix;
    rest.remove_prefix(suffix.size());
    consume(rest, "]");
  }
  return name.empty() ? std::string(demangled) : name;
}

std::string plain_name(std::string_view name) {
  static constexpr auto kLargeFileFunctions = std::to_array<std::string_view>(
      {"creat",    "fallocate", "fcntl",     "fgetpos",   "fopen",         "freopen",         "fseeko",
       "fsetpos",  "fstat",     "fstatat",   "fstatfs",   "fstatvfs",      "ftello",          "ftruncate",
       "ftw",      "getrlimit", "glob",      "globfree",  "lockf",         "lseek",           "lstat",
       "mkostemp", "mkstemp",   "mmap",      "nftw",      "open",          "openat",          "pread",
       "preadv",   "preadv2",   "prlimit",   "pwrite",    "pwritev",       "pwritev2",        "readdir",
       "scandir",  "sendfile",  "setrlimit", "stat",      "statfs",        "statvfs",         "tmpfile",
       "truncate", "aio_read",  "aio_write", "readdir_r", "posix_fadvise", "posix_fallocate", "getdents"});
  // LLVM calls this for a memcmp whose sign is not used.
  if (name == "bcmp") return "memcmp";
  if (consume(name, "__isoc99_") || consume(name, "__isoc23_") || consume(name, "__xpg_")) {
    return std::string(name);
  }
  if (name.starts_with("__") && name.size() > 6 && name.ends_with("_chk")) {
    // FD_SET calls this one, which stands for no function.
    if (name != "__fdelt_chk") name = name.substr(2, name.size() - 6);
  } else if (name.starts_with("__open") && name.ends_with("_2")) {
    name = name.substr(2, name.size() - 4);
  }
  std::string small(name);
  if (const size_t at = small.find("64"); at != kNowhere) small.erase(at, small.ends_with("64v2") ? 3 : 2);
  const bool is_large_file_form = std::ranges::find(kLargeFileFunctions, small) != kLargeFileFunctions.end();
  return is_large_file_form ? small : std::string(name);
}

std::optional<std::string> pattern_problem(std::string_view pattern) {
  const auto problem = [&](std::string_view what) {
    return "the pattern '" + std::string(pattern) + "' " + std::string(what);
  };
  if (const std::string_view fault = pattern_fault(pattern); !fault.empty()) return problem(fault);
  if (is_list(pattern)) {
    return problem(
        "is a list; give each pattern a rule of its own, or put '\\' before a comma or space in a name");
  }
  return std::nullopt;
}

bool matches(std::string_view pattern, std::string_view demangled, std::string_view file) {
  const PatternParts parts = split_pattern(pattern);
  const std::string name(parts.name);
  const std::string path(parts.path);
  if (!path.empty() && !any_tail_of(file, [&](std::string_view tail) { return glob(path, tail); }))
    return false;
  return name.empty() ? !path.empty() : glob(name, demangled) || glob(name, short_name(demangled));
}

}  // namespace calltape::instrument
