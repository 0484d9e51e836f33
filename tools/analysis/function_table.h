// What one thread keeps for each function.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// An array indexed by FunctionId whose pages are allocated on first use, so that thousands of threads in a
// program of many functions stay small. Elements start as T{} and never move.
template <typename T>
class FunctionTable {
 public:
  // Null if the element's page was never used.
  T* find(FunctionId function) {
    const size_t page = function / kPageSize;
    if (page >= pages_.size() || !pages_[page]) [[unlikely]] {
      return nullptr;
    }
    return &(*pages_[page])[function % kPageSize];
  }

  T& operator[](FunctionId function) {
    T* element = find(function);
    return element != nullptr ? *element : allocate(function);
  }

 private:
  static constexpr size_t kPageSize = 128;
  using Page = std::array<T, kPageSize>;

  [[gnu::noinline]] T& allocate(FunctionId function) {
    const size_t page = function / kPageSize;
    if (page >= pages_.size()) pages_.resize(page + 1);
    pages_[page] = std::make_unique<Page>();
    return (*pages_[page])[function % kPageSize];
  }

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace calltape
