// Finds the binary that a process had mapped, and its debug files. It looks only at local folders.
#pragma once

#include <memory>
#include <string>

#include "tools/elf/elf_file.h"
#include "tools/unwind/address_space.h"

namespace calltape::unwind {

// Null if there is none of that build. `problem` then says why, in a phrase that names the file.
std::unique_ptr<ElfFile> find_binary(const Mapping& mapping, Processor processor, const SearchPaths& paths,
                                     std::string& problem);

// By its build id, or by the name that the binary at `path` gives it. `binary` may be null.
std::unique_ptr<ElfFile> find_debug_file(const std::string& build_id, const std::string& path,
                                         const ElfFile* binary, const SearchPaths& paths);

}  // namespace calltape::unwind
