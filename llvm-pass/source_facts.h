// What the front end knows and LLVM IR does not say. The facts travel as comments in the module's assembly,
// so they also reach passes that run in another process, as with -save-temps.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "instrument/plan.h"
#include "instrument/selection.h"

namespace llvm {
class DIFile;
class DILocation;
class Module;
}  // namespace llvm

namespace calltape::llvm_pass {

// The form in which two spellings of one path compare equal.
std::string path_key(std::string_view path);

// Each mangler numbers a unit's lambdas and unnamed types in its own way. So a name with such a number in it
// is known by its other parts and its line.
std::string function_key(std::string_view linkage_name, uint32_t line);

// The rules of <calltape/attributes.h> are annotations: this, and then the rule's key.
inline constexpr std::string_view kAnnotationPrefix = "calltape ";

// How an argument reaches its function, as far as the IR does not say.
enum class Passing : char {
  kByValue = 'v',
  kByHiddenPointer = 'p',
  kNotAtAll = 'e',    // An empty struct.
  kNotInSource = 'h'  // A constructor's table of virtual bases.
};

struct SourceFacts {
  struct File {
    std::string spelling;
    bool system_header = false;
  };
  // All indirect calls that one function makes at one position, in the order of evaluation. There are
  // several in a macro or in a chain such as `a->b()->c()`.
  struct Pointers {
    std::string function;
    std::vector<std::string> names;
  };
  struct Signature {
    std::string passing;  // A Passing for each argument.
    std::string encoded;  // Empty if functions with different signatures have the same key.
  };
  using Position = std::tuple<std::string, uint32_t, uint32_t>;  // Path key, line and column.

  bool from_front_end = false;
  bool own_lines = false;             // The code has debug locations only because the plugin asked for them.
  std::map<std::string, File> files;  // By path key.
  std::map<std::string, instrument::SourceLocation> ordinary;  // By linkage name.
  std::vector<std::string> never_traced;                       // Linkage names.
  // The rule attributes of constructors and destructors, which not every Clang puts in the IR.
  std::multimap<std::string, std::string> attributes;
  std::multimap<Position, Pointers> pointers;
  std::map<std::string, Signature> signatures;              // By function key, where values are wanted.
  std::map<std::string, instrument::CalleeChoice> callees;  // By linkage name.
};

std::string to_assembly(const SourceFacts& facts);
SourceFacts read_facts(const llvm::Module& module);
void erase_facts(llvm::Module& module);

// Turns debug locations back into paths as the command line spelled them.
class SourceMap {
 public:
  SourceMap(const llvm::Module& module, const SourceFacts& facts) : module_(module), facts_(facts) {}

  const SourceFacts::File& file(const llvm::DIFile* debug_file);

  // `fallback` stands in where the optimiser has dropped the location.
  instrument::SourceLocation location(const llvm::DILocation* debug_location,
                                      const instrument::SourceLocation& fallback);

 private:
  [[nodiscard]] SourceFacts::File look_up(const llvm::DIFile* debug_file) const;

  const llvm::Module& module_;
  const SourceFacts& facts_;
  std::map<const llvm::DIFile*, SourceFacts::File> known_;
};

}  // namespace calltape::llvm_pass
