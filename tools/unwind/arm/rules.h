// Rules for ARM and Thumb code that has no DWARF. `pc` is odd in Thumb code.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/elf/elf_file.h"
#include "tools/unwind/rule.h"
#include "tools/unwind/symbols.h"

namespace calltape::unwind::arm {

// The table holds only at calls. So an interrupted frame is first run on to its next call or its return.
std::optional<Rule> exidx_rule(const ElfFile& file, uint64_t pc, bool interrupted);

// A guess for code without any table, which compilers leave out of C code on ARM. It walks to the return, or
// runs the prologue of the `function`, which may be null.
std::optional<Rule> instructions_rule(const ElfFile& file, uint64_t pc, bool interrupted,
                                      const SymbolTable::Function* function);

}  // namespace calltape::unwind::arm
