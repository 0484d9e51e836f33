// Makes a tape of what firmware has recorded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace calltape::firmware {

struct Program;

struct Conversion {
  // A dump, a log or an image of RAM. Also `-`, a device or tcp://HOST:PORT, which are read until they end or
  // until SIGINT or SIGTERM. A terminal or a connection is also left once the firmware has ended.
  std::string source;
  std::string output;
  std::optional<uint64_t> clock_hz = {};
};

// Returns warnings. Throws std::runtime_error, and then leaves the output as it was.
std::vector<std::string> convert(const Conversion& conversion, const Program& program);

}  // namespace calltape::firmware
