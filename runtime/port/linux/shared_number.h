// A number in memory that is shared with the recorder. It is little-endian, since under an emulator the two
// sides may differ.
#pragma once

#include <atomic>
#include <type_traits>

#include "runtime/core/processor.h"

namespace calltape::runtime {

// As much of std::atomic as the runtime uses.
template <typename T>
class SwappedAtomic {
 public:
  [[nodiscard]] T load() const { return byte_swapped(raw_.load()); }
  operator T() const { return load(); }  // NOLINT(google-explicit-constructor)
  SwappedAtomic& operator=(T value) {
    raw_ = byte_swapped(value);
    return *this;
  }
  bool compare_exchange_strong(T expected, T wanted) {
    expected = byte_swapped(expected);
    return raw_.compare_exchange_strong(expected, byte_swapped(wanted));
  }
  T operator++() { return add(1); }
  T operator++(int) { return add(1) - 1; }
  T operator--() { return add(-1); }

 private:
  T add(T amount) {
    T old = load();
    while (!compare_exchange_strong(old, old + amount)) old = load();
    return old + amount;
  }

  std::atomic<T> raw_;
};

template <typename T>
using Shared = std::conditional_t<kThisProcessor.big_endian, SwappedAtomic<T>, std::atomic<T>>;

// The bits that a variable has when it holds `value`.
template <typename T>
T stored_as(const std::atomic<T>& /*variable*/, T value) {
  return value;
}
template <typename T>
T stored_as(const SwappedAtomic<T>& /*variable*/, T value) {
  return byte_swapped(value);
}

}  // namespace calltape::runtime
