#include "tools/unwind/machine.h"

#include <dwarf.h>

#include <algorithm>

namespace calltape::unwind {
namespace {

// A realigned frame keeps its frame address in memory, and the saved registers are found from that.
constexpr int kMostLoads = 2;

uint64_t distance(Term from, Term to) {
  return static_cast<uint64_t>(to.offset) - static_cast<uint64_t>(from.offset);
}

Expression plus(Expression expression, uint64_t offset) {
  if (!expression.empty() && offset != 0) expression.push_back({DW_OP_plus_uconst, 0, offset});
  return expression;
}

}  // namespace

Machine::Machine(Origins& origins, const Abi& abi) : origins_(&origins), abi_(&abi) {
  origins.addresses.assign(kRegisters, std::nullopt);
  for (unsigned number = 0; number < kRegisters; ++number) registers_[number] = {number};
}

Term Machine::unknown() {
  origins_->addresses.emplace_back();
  return {static_cast<uint32_t>(origins_->addresses.size() - 1)};
}

Term Machine::load(Term address) {
  const auto slot = std::ranges::find(slots_, address, &Slot::address);
  if (slot != slots_.end()) return slot->value;
  const auto [known, added] =
      origins_->bases.try_emplace(std::pair(address.base, address.offset), origins_->addresses.size());
  if (added) origins_->addresses.emplace_back(address);
  return {known->second};
}

void Machine::store(Term address, Term value) {
  const auto slot = std::ranges::find(slots_, address, &Slot::address);
  if (slot == slots_.end()) {
    slots_.push_back({address, value});
  } else {
    slot->value = value;
  }
}

void Machine::push(Term value) {
  stack_pointer() = stack_pointer() + -uint64_t{abi_->word_size};
  store(stack_pointer(), value);
}

Term Machine::pop() {
  const Term value = load(stack_pointer());
  stack_pointer() = stack_pointer() + abi_->word_size;
  return value;
}

bool Machine::has_stored(Term value) const {
  return std::ranges::find(slots_, value, &Slot::value) != slots_.end();
}

bool Machine::is_preserved(Term value) const {
  return value.offset == 0 && (value.base < kRegisters || origins_->addresses[value.base]);
}

Expression Machine::express(Term value, std::span<const unsigned> bases, std::optional<Term> frame_address,
                            int loads_left) const {
  if (frame_address && frame_address->base == value.base)
    return {{DW_OP_call_frame_cfa, 0, distance(*frame_address, value)}};
  for (const unsigned number : bases) {
    if (registers_[number].base == value.base)
      return register_plus(number, static_cast<int64_t>(distance(registers_[number], value)));
  }
  if (loads_left == 0) return {};
  const auto from = [&](Term address, Term content) {
    return plus(loaded_from(express(address, bases, frame_address, loads_left - 1)),
                distance(content, value));
  };
  for (const Slot& slot : slots_) {
    if (slot.value.base != value.base) continue;
    if (Expression found = from(slot.address, slot.value); !found.empty()) return found;
  }
  const std::optional<Term>& origin = origins_->addresses[value.base];
  return origin ? from(*origin, {value.base}) : Expression();
}

std::optional<Rule> Machine::rule_for(const Machine& caller, Term return_address, Method method,
                                      std::span<const unsigned> bases,
                                      std::span<const unsigned> restored) const {
  const Term frame_address = caller[abi_->stack_pointer];
  // A saved value is surest in its slot, as the code that was not run may have reused the register.
  const auto find = [&](Term value) {
    const auto slot = std::ranges::find(slots_, value, &Slot::value);
    Expression found =
        slot != slots_.end() ? loaded_from(express(slot->address, bases, frame_address, 1)) : Expression();
    if (!found.empty()) return found;
    const auto holder = std::ranges::find(registers_, value);
    if (holder != registers_.end() && value.base != frame_address.base)
      return register_plus(holder - registers_.begin(), 0);
    return express(value, bases, frame_address, kMostLoads);
  };
  Rule rule{method, express(frame_address, bases, std::nullopt, 1), find(return_address)};
  if (rule.frame_address.empty() || rule.return_address.empty()) return std::nullopt;
  for (const unsigned number : restored) {
    const bool stays = caller[number] == registers_[number] && !has_stored(caller[number]);
    if (!stays) rule.restores.push_back({number, find(caller[number])});
  }
  return rule;
}

}  // namespace calltape::unwind
