// What one thread keeps for each function.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// An array indexed by FunctionId whose pages are allocated on demand, so that thousands of threads in a
// program of many functions stay small. Elements start as T{} and never move.
template <typename T>
class FunctionTable {
 public:
  // Null if the element is not allocated.
  T* find(FunctionId function) {
    const size_t page = function / kPageSize;
    if (page >= pages_.size() || !pages_[page]) [[unlikely]] {
      return nullptr;
    }
    return &(*this)[function];
  }

  // The element must have been allocated.
  T& operator[](FunctionId function) { return (*pages_[function / kPageSize])[function % kPageSize]; }

  // Does nothing if the element is there already.
  void allocate(FunctionId function) {
    const size_t page = function / kPageSize;
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
  }

 private:
  static constexpr size_t kPageSize = 128;
  using Page = std::array<T, kPageSize>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace calltape
