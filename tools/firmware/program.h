// What the ELF file of firmware says about the addresses in its records.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "instrument/abi.h"
#include "runtime/core/processor.h"

namespace calltape::firmware {

// Addresses are their low 32 bits, as in the firmware's records.
struct Program {
  struct Site {
    uint32_t id;
    uint32_t exit_id;  // Of an exit site of its function, which has one even if its code does not.
    abi::SiteKind kind;
    uint8_t flags;
    uint32_t callee;  // Of an out site, or 0.
  };
  static constexpr uint32_t kFirstId = abi::kSiteStep;

  // Takes the two sections as the linker left them. `processor` must be set. Throws std::runtime_error.
  void set_records(std::string_view site_section, std::string_view note_section);

  // The constants from this address to the end of their section.
  [[nodiscard]] std::string_view constants_at(uint32_t address) const;

  std::string path;
  runtime::Processor processor;
  uint32_t build = 0;
  // Of the function that begins at an address, or else empty.
  std::function<std::string(uint32_t)> function_name = [](uint32_t) { return ""; };
  std::map<uint32_t, std::string> constants;

  // From set_records(). The records are as a tape has them, and the lowest id is kFirstId.
  std::string site_records;
  std::string note_records;
  uint64_t sites_address = 0;
  absl::flat_hash_map<uint32_t, Site> sites;
  absl::flat_hash_map<uint32_t, uint32_t> enter_ids;  // By the address of the function.
};

// Throws std::runtime_error unless the file is firmware with calltape's runtime.
Program read_program(const std::string& path);

// Sets the firmware's `calltape_build` to a hash of its code, data and records, so that a dump names the file
// that it belongs to. Does nothing to a file without that symbol, or to one that is not ELF.
void stamp_build(const std::string& path);

}  // namespace calltape::firmware
