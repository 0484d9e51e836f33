// What one thread keeps for each function.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "tools/calls/call_stream.h"
#include "tools/calls/zeroed_memory.h"

namespace calltape {

// A flat array indexed by FunctionId, which stays small for thousands of threads in a program of many
// functions. Elements start as all zero bytes.
template <typename T>
  requires std::is_trivially_copyable_v<T>
class FunctionTable {
 public:
  FunctionTable() = default;
  explicit FunctionTable(size_t functions) : memory_(map_zeroed(functions * sizeof(T))) {}

  [[nodiscard]] bool is_allocated() const { return memory_ != nullptr; }
  T& operator[](FunctionId function) { return static_cast<T*>(memory_.get())[function]; }

 private:
  std::unique_ptr<void, Unmapper> memory_;
};

}  // namespace calltape
