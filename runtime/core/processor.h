// Which processor a program is for, and the one byte order that tapes and shared memory have on all of them.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace calltape::runtime {

// ELF's numbers. A tape may hold any other.
enum class Machine : uint16_t {  // NOLINT(performance-enum-size)
  kUnknown = 0,
  kHppa = 15,
  kArm = 40,
  kSparc64 = 43,
  kX86_64 = 62,  // NOLINT(readability-identifier-naming)
  kAarch64 = 183
};

struct Processor {
  Machine machine = Machine::kX86_64;
  uint8_t pointer_bytes = 8;
  bool big_endian = false;

  bool operator==(const Processor&) const = default;
};

inline constexpr Processor kThisProcessor = {
#if defined __x86_64__
    Machine::kX86_64,
#elif defined __aarch64__
    Machine::kAarch64,
#elif defined __arm__
    Machine::kArm,
#elif defined __hppa__
    Machine::kHppa,
#elif defined __sparc__ && defined __arch64__
    Machine::kSparc64,
#else
    Machine::kUnknown,
#endif
    sizeof(void*), std::endian::native == std::endian::big};

template <typename T>
constexpr T byte_swapped(T value) {
  static_assert(std::is_integral_v<T>);
  if constexpr (sizeof value == 2) return static_cast<T>(__builtin_bswap16(value));
  if constexpr (sizeof value == 4) return static_cast<T>(__builtin_bswap32(value));
  if constexpr (sizeof value == 8) return static_cast<T>(__builtin_bswap64(value));
  return value;
}

// Converts either way between this processor's byte order and little-endian.
template <typename T>
constexpr T little(T value) {
  return kThisProcessor.big_endian ? byte_swapped(value) : value;
}

}  // namespace calltape::runtime
