// One step from a frame to its caller: tries the methods in turn, and checks what they find.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "tools/unwind/binary.h"
#include "tools/unwind/rule.h"
#include "tools/unwind/unwind.h"

namespace calltape::unwind {

// A frame with its registers.
struct Cursor {
  Frame frame;
  Registers registers;
  bool thumb = false;
  // The frame pointer of aarch64 gives only a lower bound for the caller's stack pointer.
  bool exact_stack_pointer = true;
  bool outermost = false;
  std::optional<uint32_t> context_offset = {};  // As in ReturnSite.
};

struct Step {
  uint64_t frame_address;  // Of the frame that was left, or 0.
  Cursor caller;
};

struct Failure {
  Stop stop;
  std::string reason = {};
  uint64_t frame_address = 0;  // If it is known, though the return address was not copied.
};

using Outcome = std::variant<Step, Failure>;

class Stepper {
 public:
  // Says whether a frame may have the frame address that was guessed for it. A `weak` guess may be its
  // caller's.
  using GuessCheck = std::function<bool(const Cursor&, uint64_t frame_address, bool weak)>;

  Stepper(const AddressSpace& space, const StackMemory& memory, GuessCheck check)
      : space_(space), memory_(memory), abi_(memory.abi()), check_(std::move(check)) {}

  // The frame that was running when these registers were saved.
  [[nodiscard]] Cursor interrupted_frame(const Registers& registers, Method method) const;

  [[nodiscard]] Outcome step(const Cursor& cursor) const;

  // For a frame of which only its frame address and some address in its code are known.
  [[nodiscard]] Outcome step_from(Cursor cursor, uint64_t frame_address) const;

 private:
  // How much a result must prove.
  enum class Trust : uint8_t { kTable, kGuess, kWeakGuess };

  [[nodiscard]] bool is_thumb(uint64_t pc, bool hint) const;
  [[nodiscard]] const Rule* rule_of(const Cursor& cursor) const;
  [[nodiscard]] Outcome apply(const Rule& rule, const Cursor& cursor, Trust trust) const;
  [[nodiscard]] Outcome apply_at(const Rule& rule, Cursor cursor, uint64_t frame_address) const;
  [[nodiscard]] std::optional<Failure> place_caller(const Cursor& callee, uint64_t return_address,
                                                    Trust trust, Cursor& caller) const;
  [[nodiscard]] Outcome leave_signal_frame(const Cursor& cursor) const;
  [[nodiscard]] std::optional<Step> leave_bare_call(const Cursor& cursor, unsigned pushed_words,
                                                    Trust trust) const;
  [[nodiscard]] std::optional<Step> leave_plt(const Cursor& cursor, const AddressSpace::Place& place) const;
  [[nodiscard]] Outcome leave_bad_address(const Cursor& cursor) const;
  [[nodiscard]] Outcome follow_frame_pointer(const Cursor& cursor) const;
  [[nodiscard]] Outcome without_rule(const Cursor& cursor) const;
  [[nodiscard]] bool may_have_called(const AddressSpace::Place& target, const Cursor& callee) const;
  [[nodiscard]] bool holds_aarch64_context(const Registers& registers) const;
  [[nodiscard]] uint64_t without_authentication(uint64_t address) const;
  [[nodiscard]] std::string describe(uint64_t address) const;

  const AddressSpace& space_;
  const StackMemory& memory_;
  const Abi& abi_;
  GuessCheck check_;
};

// Whether both addresses are known to lie in one function.
bool in_same_function(const AddressSpace& space, uint64_t one, uint64_t other);

}  // namespace calltape::unwind
