// The words for how a call started and ended.
#pragma once

#include <string_view>

#include "tools/calls/call_stream.h"

namespace calltape {

struct Wording {
  std::string_view json;
  std::string_view text;  // Empty for the usual case.
};

constexpr Wording wording_of(Call::Start start) {
  switch (start) {
    case Call::Start::kCalled:
      break;
    case Call::Start::kTailCalled:
      return {"tail_called", "tail call"};
    case Call::Start::kResumed:
      return {"resumed", "resumed"};
    case Call::Start::kBeforeTape:
      return {"before_tape", "began before the tape"};
  }
  return {"called", ""};
}

constexpr Wording wording_of(Call::End end) {
  switch (end) {
    case Call::End::kReturned:
      break;
    case Call::End::kInferred:
      return {"inferred", "end inferred"};
    case Call::End::kThrown:
      return {"thrown", "threw"};
    case Call::End::kJumped:
      return {"jumped", "left by longjmp"};
    case Call::End::kSuspended:
      return {"suspended", "suspended"};
    case Call::End::kUnfinished:
      return {"unfinished", "unfinished"};
  }
  return {"returned", ""};
}

}  // namespace calltape
