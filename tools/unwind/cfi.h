// Rules from DWARF call frame information, which libdw reads.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/elf/elf_file.h"
#include "tools/unwind/rule.h"

namespace calltape::unwind {

// Nothing if the table, which may be null, does not cover the address.
std::optional<Rule> cfi_rule(Dwarf_CFI* table, uint64_t address, const Abi& abi, Method method);

// Where the functions in the index of `.eh_frame` begin, in order.
std::vector<uint64_t> eh_frame_functions(const ElfFile& file);

}  // namespace calltape::unwind
