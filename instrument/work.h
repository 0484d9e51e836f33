// Finds where a function takes time without events, and where that work is charged. Part of plan.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "instrument/plan.h"

namespace calltape::instrument {

// Code without loops or events is charged once it is this long.
inline constexpr uint32_t kLongStretch = 256;

bool has_loop(const std::vector<Block>& blocks);

class WorkMap {
 public:
  struct BlockWork {
    uint32_t work = 0;  // As in BlockPlan.
    // Set if the counter is charged at the block's start: the line of an event that follows.
    std::optional<uint32_t> charge_line;
    bool owes = false;        // The counter may be above 0 after either.
    uint32_t first_laps = 0;  // The most that it holds then, if no loop has repeated.
  };

  explicit WorkMap(const std::vector<Block>& blocks);

  [[nodiscard]] const BlockWork& operator[](uint32_t block) const { return facts_[block]; }

  [[nodiscard]] bool makes_event(const Operation& operation) const;
  // Whether the counter may be above 0 after an operation.
  [[nodiscard]] bool owes_after(const Operation& operation, bool owes) const;
  // Whether a block has a long way between its events, as one with a large copy of a constant size does.
  [[nodiscard]] bool is_long(uint32_t block) const;
  // Whether a loop or a copy may run before the next event, from the operation with this index.
  [[nodiscard]] bool is_work_next(uint32_t block, size_t from) const;

 private:
  [[nodiscard]] uint32_t events_in(uint32_t block) const;
  [[nodiscard]] const Operation* next_operation(uint32_t block, size_t from) const;
  [[nodiscard]] bool owes_at_end(uint32_t block) const;
  [[nodiscard]] std::vector<bool> blocks_before_work(const std::vector<bool>& ignored) const;
  std::vector<bool> count_loops();
  void count_long_stretches(const std::vector<uint32_t>& order);
  void find_first_laps(const std::vector<uint32_t>& order);
  void find_debts();
  void charge_early_where_shorter();

  const std::vector<Block>& blocks_;
  const bool body_repeats_;
  std::vector<std::vector<uint32_t>> predecessors_;
  std::vector<BlockWork> facts_;
  std::vector<bool> starts_with_work_;
};

}  // namespace calltape::instrument
