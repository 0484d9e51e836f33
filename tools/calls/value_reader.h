// Gives one thread's value words to the calls that they belong to, and puts its bytes together.
//
// These words have no frame address, and a signal handler may come between any two. So each is noted with the
// innermost call that may still be running, and is used only if that call is the same when its turn comes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/word.h"
#include "tools/calls/recorded_values.h"
#include "tools/calls/sites.h"
#include "tools/calls/stack_builder.h"

namespace calltape {

class ValueReader {
 public:
  explicit ValueReader(StackBuilder& stack) : stack_(stack) {}

  void add_bytes(uint64_t payload);
  // Nothing if some are missing. The text lasts until the next call.
  std::optional<std::string_view> take_bytes(uint64_t count);

  void read_value(const SiteInfo& site, uint32_t data);

  // Whether an event must go through read_event(), which then passes it on to the stack.
  [[nodiscard]] bool concerns(const SiteInfo& site) const {
    return site.signature != nullptr || (site.kind == abi::SiteKind::kBack && !pieces_.empty());
  }
  void read_event(const SiteInfo& site, uint32_t address, Moment now, const Future& future);

  // Words are missing here.
  void forget_all();

 private:
  struct Bytes {
    uint64_t serial;
    uint64_t payload;
  };
  // It comes before the event that says which call it belongs to.
  struct EarlyPiece {
    uint64_t serial;
    const SiteInfo* site;
    ValuePiece piece;
  };

  void take_pieces(uint64_t serial, FunctionId function, NameId callee, bool of_result,
                   RecordedValues* values);
  void read_again(const SiteInfo& site, uint32_t address, Moment now);

  StackBuilder& stack_;
  std::vector<Bytes> bytes_;
  std::vector<EarlyPiece> pieces_;
  std::string text_;
};

}  // namespace calltape
