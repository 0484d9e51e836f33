// Runs instructions on symbols instead of numbers, to learn where a function keeps its caller's registers.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tools/unwind/rule.h"

namespace calltape::unwind {

// An unknown number plus a known one.
struct Term {
  uint32_t base;
  int64_t offset = 0;

  bool operator==(const Term&) const = default;
  // It wraps, as the processor does.
  Term operator+(uint64_t more) const { return {base, static_cast<int64_t>(offset + more)}; }
};

// Where bases come from. The first are the registers at the start.
struct Origins {
  std::vector<std::optional<Term>> addresses;  // For each base, where it was loaded from, if it was.
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, uint32_t> bases;  // The reverse.
};

// Copies of a machine share their origins, so one can say where it holds a value that another has computed.
class Machine {
 public:
  static constexpr unsigned kRegisters = 16;

  Machine(Origins& origins, const Abi& abi);

  Term& operator[](unsigned number) { return registers_.at(number); }
  const Term& operator[](unsigned number) const { return registers_.at(number); }
  Term& stack_pointer() { return registers_.at(abi_->stack_pointer); }

  Term unknown();
  Term load(Term address);
  void store(Term address, Term value);
  void push(Term value);
  Term pop();

  [[nodiscard]] bool has_stored(Term value) const;
  // Whether the value is a register's from the start, or was loaded from memory that this machine has not
  // written.
  [[nodiscard]] bool is_preserved(Term value) const;

  // The rule that leads from this machine's state to `caller`, whose stack pointer is the frame address.
  // `bases` are the registers that may give an address, best first; `restored` those that the caller is to
  // get.
  [[nodiscard]] std::optional<Rule> rule_for(const Machine& caller, Term return_address, Method method,
                                             std::span<const unsigned> bases,
                                             std::span<const unsigned> restored) const;

 private:
  struct Slot {
    Term address;
    Term value;
  };

  [[nodiscard]] Expression express(Term value, std::span<const unsigned> bases,
                                   std::optional<Term> frame_address, int loads_left) const;

  Origins* origins_;
  const Abi* abi_;
  std::array<Term, kRegisters> registers_{};
  std::vector<Slot> slots_;
};

}  // namespace calltape::unwind
