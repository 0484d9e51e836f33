// Says which functions of different builds are the same.
#pragma once

#include <span>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// Numbers a function across catalogs.
using FunctionKey = uint32_t;

// Functions match by full name, since lines move and folders differ. Where one catalog has several of a name,
// so must as much of the end of their paths as tells those apart.
struct MatchedFunctions {
  explicit MatchedFunctions(std::span<const Catalog* const> catalogs);

  struct Origin {
    size_t catalog = 0;
    FunctionId function = kNone;
  };
  std::vector<std::vector<FunctionKey>> keys;  // By catalog and function.
  std::vector<Origin> origins;                 // By key: its place in the last catalog that has it traced.
};

}  // namespace calltape
