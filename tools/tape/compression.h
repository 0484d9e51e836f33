// The bulk bytes of packets: zstd frames where `raw_size` is not 0, and plain bytes otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace calltape {

std::string compress(std::span<const std::byte> bytes);

inline uint64_t expanded_size(std::string_view stored, uint64_t raw_size) {
  return raw_size != 0 ? raw_size : stored.size();
}

// Fills `out`, which must have the expanded size. Returns false if the bytes are corrupt.
bool expand(std::string_view stored, uint64_t raw_size, std::span<std::byte> out);

}  // namespace calltape
