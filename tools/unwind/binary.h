// One executable or shared object with its debug files: answers questions about link-time addresses, and
// keeps the answers. On ARM, an odd `pc` is one in Thumb code.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/elf/elf_file.h"
#include "tools/unwind/address_space.h"
#include "tools/unwind/instructions.h"
#include "tools/unwind/rule.h"
#include "tools/unwind/source_lines.h"
#include "tools/unwind/symbols.h"
#include "tools/unwind/x64/code_map.h"

namespace calltape::unwind {

class Binary {
 public:
  Binary(Mapping mapping, Processor processor, const SearchPaths& paths);
  ~Binary();

  [[nodiscard]] const std::string& path() const { return mapping_.path; }
  // False for code that was made at run time.
  [[nodiscard]] bool has_file() const;
  // Null if there is none, or it was refused.
  ElfFile* file();
  // Why file() gave null, if it has been asked.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  const SymbolTable& symbols();
  Symbol symbol_at(uint64_t address);
  std::vector<SourceFrame> source_at(uint64_t address);

  // From the first table that covers the frame, or else from its instructions. `pc` is a return address
  // unless the frame was `interrupted`.
  const Rule* rule_at(uint64_t pc, bool interrupted);
  ReturnSite return_site(uint64_t pc);

 private:
  ElfFile* debug_file();
  std::optional<Rule> find_rule(uint64_t pc, bool interrupted);
  std::optional<Rule> dwarf_rule(uint64_t address);
  x64::CodeMap& code_around(uint64_t address);
  const std::vector<uint64_t>& functions_with_tables();
  uint64_t unnamed_function_at(uint64_t address);

  Mapping mapping_;
  Processor processor_;
  const SearchPaths& paths_;
  std::string problem_;

  // Each is empty until it is first needed.
  std::optional<std::unique_ptr<ElfFile>> file_;
  std::unique_ptr<ElfFile> shared_debug_file_;  // What dwz has moved out of the debug file.
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frame_{nullptr, dwarf_cfi_end};
  bool tried_eh_frame_ = false;
  std::optional<std::vector<uint64_t>> eh_frame_functions_;
  std::optional<SymbolTable> symbols_;
  std::optional<SourceLines> source_lines_;
  std::map<uint64_t, x64::CodeMap> code_maps_;  // By the start of their windows.

  absl::node_hash_map<std::pair<uint64_t, bool>, std::optional<Rule>> rules_;
  absl::flat_hash_map<uint64_t, ReturnSite> return_sites_;
  absl::flat_hash_map<uint64_t, Symbol> named_;
};

}  // namespace calltape::unwind
