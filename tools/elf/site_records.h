// The records that the compiler plugins left in a section of a file for any processor.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "instrument/abi.h"

namespace calltape {

struct WholeRecord {
  abi::SiteRecord fixed;  // In this machine's byte order.
  std::string_view text;
};

// Nothing if one is malformed, or of another version.
std::optional<std::vector<WholeRecord>> split_records(std::string_view section, bool big_endian);

}  // namespace calltape
