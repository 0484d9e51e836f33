#include "instrument/work.h"

#include <algorithm>
#include <span>

namespace calltape::instrument {
namespace {

using Kind = Operation::Kind;

// A block with more successors than this is an interpreter's dispatch.
constexpr size_t kWidestBranch = 8;

struct Lap {
  uint64_t size = 0;
  uint32_t dispatches = 0;
};

// Walks depth first from each block for which `allowed` holds, through such blocks only. Calls
// `on_cycle(header, lap)` for each edge that closes a cycle, and returns the blocks in post-order.
template <typename Allowed, typename OnCycle>
std::vector<uint32_t> walk(const std::vector<Block>& blocks, Allowed allowed, OnCycle on_cycle) {
  enum class Mark : uint8_t { kNew, kOnPath, kDone };
  struct Step {
    uint32_t block;
    size_t next_successor = 0;
  };
  std::vector<Mark> marks(blocks.size(), Mark::kNew);
  std::vector<Lap> path_before(blocks.size());
  std::vector<uint32_t> order;
  std::vector<Step> path;
  Lap whole_path;
  const auto visit = [&](uint32_t block) {
    if (marks[block] != Mark::kNew || !allowed(block)) return;
    marks[block] = Mark::kOnPath;
    path_before[block] = whole_path;
    whole_path.size += blocks[block].size;
    whole_path.dispatches += blocks[block].successors.size() > kWidestBranch ? 1 : 0;
    path.push_back({block});
  };
  for (uint32_t root = 0; root < blocks.size(); ++root) {
    visit(root);
    while (!path.empty()) {
      const uint32_t block = path.back().block;
      if (path.back().next_successor == blocks[block].successors.size()) {
        marks[block] = Mark::kDone;
        whole_path = path_before[block];
        order.push_back(block);
        path.pop_back();
        continue;
      }
      const uint32_t successor = blocks[block].successors[path.back().next_successor++];
      if (marks[successor] == Mark::kOnPath) {
        const Lap& before = path_before[successor];
        on_cycle(successor, Lap{whole_path.size - before.size, whole_path.dispatches - before.dispatches});
      }
      visit(successor);
    }
  }
  return order;
}

bool reaches_itself(const std::vector<Block>& blocks, uint32_t start) {
  std::vector<bool> seen(blocks.size());
  std::vector<uint32_t> pending = {start};
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    for (const uint32_t successor : blocks[block].successors) {
      if (successor == start) return true;
      if (!seen[successor]) pending.push_back(successor);
      seen[successor] = true;
    }
  }
  return false;
}

// Whether the optimiser turned a call of the function to itself into a loop around the marker.
bool body_may_repeat(const std::vector<Block>& blocks) {
  std::vector<uint32_t> marked;
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    for (const Operation& operation : blocks[block].operations) {
      if (operation.kind == Kind::kAgainMarker) marked.push_back(block);
    }
  }
  return marked.size() > 1 || (marked.size() == 1 && reaches_itself(blocks, marked.front()));
}

}  // namespace

bool has_loop(const std::vector<Block>& blocks) {
  bool found = false;
  walk(blocks, [](uint32_t) { return true; }, [&](uint32_t, const Lap&) { found = true; });
  return found;
}

WorkMap::WorkMap(const std::vector<Block>& blocks)
    : blocks_(blocks),
      body_repeats_(body_may_repeat(blocks)),
      predecessors_(blocks.size()),
      facts_(blocks.size()) {
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    for (const uint32_t successor : blocks_[block].successors) predecessors_[successor].push_back(block);
  }
  const std::vector<bool> dispatch_loops = count_loops();
  std::vector<uint32_t> order = walk(blocks_, [](uint32_t) { return true; }, [](uint32_t, const Lap&) {});
  std::ranges::reverse(order);
  find_first_laps(order);
  count_long_stretches(order);
  // Interpreters would pay after every call, and seldom run long without one.
  starts_with_work_ = blocks_before_work(dispatch_loops);
  find_debts();
  charge_early_where_shorter();
}

bool WorkMap::makes_event(const Operation& operation) const {
  return operation.kind == Kind::kAgainMarker ? body_repeats_ : operation.kind != Kind::kBulk;
}

// Nothing can go before a landing pad.
bool WorkMap::owes_after(const Operation& operation, bool owes) const {
  if (operation.kind == Kind::kBulk) return true;
  return owes && (!makes_event(operation) || operation.kind == Kind::kLandingPad);
}

bool WorkMap::is_long(uint32_t block) const {
  return blocks_[block].size / (events_in(block) + 1) >= kLongStretch;
}

bool WorkMap::is_work_next(uint32_t block, size_t from) const {
  if (const Operation* next = next_operation(block, from)) return next->kind == Kind::kBulk;
  return std::ranges::any_of(blocks_[block].successors,
                             [this](uint32_t successor) { return starts_with_work_[successor]; });
}

uint32_t WorkMap::events_in(uint32_t block) const {
  return std::ranges::count_if(blocks_[block].operations,
                               [this](const Operation& operation) { return makes_event(operation); });
}

// The next that is an event or a copy, if the block has one.
const Operation* WorkMap::next_operation(uint32_t block, size_t from) const {
  for (const Operation& operation : std::span(blocks_[block].operations).subspan(from)) {
    if (makes_event(operation) || operation.kind == Kind::kBulk) return &operation;
  }
  return nullptr;
}

bool WorkMap::owes_at_end(uint32_t block) const {
  bool owes = facts_[block].owes;
  for (const Operation& operation : blocks_[block].operations) owes = owes_after(operation, owes);
  return owes;
}

// Those from whose start a loop or a copy may run before the next event, on a path without ignored blocks.
std::vector<bool> WorkMap::blocks_before_work(const std::vector<bool>& ignored) const {
  std::vector<bool> found(blocks_.size());
  std::vector<uint32_t> pending;
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    const Operation* first = next_operation(block, 0);
    if (facts_[block].work != 0 || (first != nullptr && first->kind == Kind::kBulk)) pending.push_back(block);
  }
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (found[block] || ignored[block]) continue;
    found[block] = true;
    for (const uint32_t predecessor : predecessors_[block]) {
      if (next_operation(predecessor, 0) == nullptr) pending.push_back(predecessor);
    }
  }
  return found;
}

// Every cycle without events, reducible or not, gets a block that counts its shortest known lap. Returns the
// blocks that do so for an interpreter's loop.
std::vector<bool> WorkMap::count_loops() {
  std::vector<bool> silent(blocks_.size());
  for (uint32_t block = 0; block < blocks_.size(); ++block) silent[block] = events_in(block) == 0;
  std::vector<bool> dispatch_loops(blocks_.size());
  walk(
      blocks_, [&](uint32_t block) { return silent[block]; },
      [&](uint32_t header, const Lap& lap) {
        const auto size = static_cast<uint32_t>(std::clamp<uint64_t>(lap.size, 1, kLongStretch));
        uint32_t& work = facts_[header].work;
        work = work == 0 ? size : std::min(work, size);
        if (lap.dispatches != 0) dispatch_loops[header] = true;
      });
  return dispatch_loops;
}

// `order` has each block before its successors, except where a cycle closes.
void WorkMap::find_first_laps(const std::vector<uint32_t>& order) {
  for (const uint32_t block : order) {
    uint32_t& laps = facts_[block].first_laps;
    for (const uint32_t predecessor : predecessors_[block]) {
      if (events_in(predecessor) == 0) laps = std::max(laps, facts_[predecessor].first_laps);
    }
    laps += facts_[block].work;
  }
}

void WorkMap::count_long_stretches(const std::vector<uint32_t>& order) {
  std::vector<uint32_t> stretch_before(blocks_.size());
  for (const uint32_t block : order) {
    const uint32_t events = events_in(block);
    uint32_t& work = facts_[block].work;
    // Sizes can stand for huge copies, and the work must fit an instruction's immediate.
    const uint32_t own = std::min(blocks_[block].size / (events + 1), kLongStretch * kLongStretch);
    if (stretch_before[block] + own >= kLongStretch) work = std::max(work, stretch_before[block] + own);
    // What is charged at the start of a block does not cover what follows its last event.
    const uint32_t left = events != 0 ? (is_long(block) ? own : 0)
                          : work != 0 ? 0
                                      : stretch_before[block] + own;
    for (const uint32_t successor : blocks_[block].successors) {
      stretch_before[successor] = std::max(stretch_before[successor], left);
    }
  }
}

void WorkMap::find_debts() {
  std::vector<uint32_t> pending;
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    facts_[block].owes = facts_[block].work != 0;
    pending.push_back(block);
  }
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (!owes_at_end(block)) continue;
    for (const uint32_t successor : blocks_[block].successors) {
      if (!facts_[successor].owes) pending.push_back(successor);
      facts_[successor].owes = true;
    }
  }
}

// Between the last work and the next events lie regions of blocks that owe. Each is charged either where it
// is entered or at its events, whichever takes fewer hooks.
void WorkMap::charge_early_where_shorter() {
  std::vector<bool> unvisited = blocks_before_work(std::vector<bool>(blocks_.size()));
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    const Operation* first = next_operation(block, 0);
    unvisited[block] =
        facts_[block].owes && !unvisited[block] && (first == nullptr || first->kind != Kind::kLandingPad);
  }
  const std::vector<bool> in_a_region = unvisited;
  const auto passes_debt_on = [&](uint32_t block) {
    return in_a_region[block] && next_operation(block, 0) == nullptr;
  };
  std::vector<bool> brings_debt(blocks_.size());
  for (uint32_t block = 0; block < blocks_.size(); ++block)
    brings_debt[block] = !passes_debt_on(block) && owes_at_end(block);

  for (uint32_t start = 0; start < blocks_.size(); ++start) {
    std::vector<uint32_t> region;
    const auto add = [&](uint32_t block) {
      if (unvisited[block]) region.push_back(block);
      unvisited[block] = false;
    };
    std::vector<uint32_t> entries;
    std::vector<uint32_t> event_lines;
    add(start);
    for (size_t index = 0; index < region.size(); ++index) {  // NOLINT(modernize-loop-convert): it grows.
      const uint32_t block = region[index];
      if (const Operation* event = next_operation(block, 0)) event_lines.push_back(event->location.line);
      if (passes_debt_on(block)) std::ranges::for_each(blocks_[block].successors, add);
      for (const uint32_t predecessor : predecessors_[block]) {
        if (passes_debt_on(predecessor)) add(predecessor);
      }
      if (std::ranges::any_of(predecessors_[block], [&](uint32_t from) { return brings_debt[from]; }))
        entries.push_back(block);
    }
    if (entries.size() >= event_lines.size()) continue;
    for (const uint32_t block : entries) facts_[block].charge_line = std::ranges::min(event_lines);
    for (const uint32_t block : region) facts_[block].owes = false;
  }
}

}  // namespace calltape::instrument
