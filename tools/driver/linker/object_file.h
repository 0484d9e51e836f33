// What an input or the output of a link says about functions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace calltape::driver {

// A file, or a member of one if that is an archive.
struct LinkInput {
  std::string path;
  std::string member = {};

  auto operator<=>(const LinkInput&) const = default;
};

// A place in the object file of a function that calls it, has it inlined, or takes its address.
struct Use {
  std::string from;  // A function or a variable, or else a section.
  bool is_call = false;
  bool by_name = false;  // The linker is asked for the function's own symbol.

  auto operator<=>(const Use&) const = default;
};

struct Definition {
  bool is_function = false;
  bool weak = false;
  // These are known only in a relocatable file.
  bool has_hooks = false;
  std::set<std::string> other_names = {};  // Global ones.
  std::set<Use> uses = {};                 // Also those of the clones that the compiler made of it.
};

struct ObjectFile {
  bool shared = false;
  std::map<std::string, Definition> definitions;  // Of global symbols.
  std::set<std::string> symbols;                  // Of all functions and variables, without clones' suffixes.
  std::map<std::string, uint8_t>
      enter_flags;  // Of the traced functions of a linked file, but not of wrappers.
};

// Nothing if it is missing or not ELF. An archive can have several members of one name, so `symbol` tells
// which is meant.
std::optional<ObjectFile> read_object_file(const LinkInput& input, const std::string& symbol = "");

}  // namespace calltape::driver
