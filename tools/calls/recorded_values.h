// What hooks recorded of one call's arguments and result, and what that means by its signature.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "instrument/abi.h"
#include "instrument/signature.h"
#include "tools/calls/call_stream.h"

namespace calltape {

// What one value word says.
struct ValuePiece {
  uint32_t place;  // See abi::value_place().
  abi::Capture capture;
  uint32_t data;
  std::array<char, abi::kMostValueBytes> bytes;  // As many as `data` counts, if the hook read memory.

  [[nodiscard]] uint32_t index() const { return place >> 16; }
  [[nodiscard]] uint32_t offset() const { return place & 0xffff; }
  [[nodiscard]] bool is_result() const { return index() == abi::kResultIndex; }
};

struct RecordedValues {
  const instrument::Signature* signature = nullptr;
  std::vector<ValuePiece> pieces;  // Of two for one place, the first counts.
  // A call that is a lap of a loop has no result: the one before the exit event is that of the entered call.
  bool is_lap = false;
  std::shared_ptr<RecordedValues> entered_call;

  void add(const ValuePiece& piece);
  // Reuses the memory of `values`.
  void decode(CallValues& values) const;
  // For the same call in the child of a fork, where it gets a result of its own.
  [[nodiscard]] std::shared_ptr<RecordedValues> fork() const;
};

// See Function::value_names.
std::vector<std::string> value_names(const instrument::Signature& signature);

}  // namespace calltape
