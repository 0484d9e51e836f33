// The unwind tables of 32-bit ARM, `.ARM.exidx` and `.ARM.extab`, which libdw cannot read.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/elf/elf_file.h"
#include "tools/unwind/machine.h"

namespace calltape::unwind::arm {

// The opcodes for the function at an address. Nothing if there are none, or the table says that it cannot be
// unwound.
std::optional<std::vector<uint8_t>> exidx_opcodes(const ElfFile& file, uint64_t address);

// Undoes a whole frame, and leaves the return address in the pc. Returns false for an opcode that has no
// meaning.
bool run_exidx(const std::vector<uint8_t>& opcodes, Machine& machine);

}  // namespace calltape::unwind::arm
