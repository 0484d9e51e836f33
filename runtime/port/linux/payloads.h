// Words that carry the program's own data: strings and structs for --values, marks and counters.
#pragma once

#include <cstdint>
#include <string_view>

#include "instrument/abi.h"
#include "runtime/module/interface.h"

namespace calltape::runtime {

// Records what the abi::Capture of a value site says is at `address`, which may be anything.
void put_memory(const Module& module, const abi::SiteRecord& record, uint32_t site, uintptr_t address,
                uint64_t size);

void put_mark(std::string_view text);
void put_counter(std::string_view name, uint64_t value_bits);

}  // namespace calltape::runtime
