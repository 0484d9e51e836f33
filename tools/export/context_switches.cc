#include "tools/export/context_switches.h"

#include <map>
#include <queue>
#include <tuple>
#include <utility>

namespace calltape {

void for_each_context_switch(const Schedule& schedule, std::span<const ThreadId> threads, TimeRange range,
                             const std::function<void(const ContextSwitch&)>& visit) {
  struct Lane {
    CpuChanges changes;
    bool off_cpu = false;
  };
  std::vector<Lane> lanes;
  // At one time, a thread leaves before the next one runs.
  using Turn = std::tuple<int64_t, bool, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  const auto wait_for_turn = [&](size_t lane) {
    const CpuChange* next = lanes[lane].changes.peek();
    if (next != nullptr && next->time_ns <= range.to_ns)
      turns.emplace(next->time_ns, next->state == CpuState::kRunning, lane);
  };
  for (const ThreadId thread : threads) {
    lanes.push_back({schedule.changes_of(thread)});
    wait_for_turn(lanes.size() - 1);
  }

  std::map<uint32_t, ContextSwitch> left;  // By processor: a thread has left, and the next may come at once.
  while (!turns.empty()) {
    const size_t index = std::get<size_t>(turns.top());
    turns.pop();
    Lane& lane = lanes[index];
    const CpuChange change = *lane.changes.peek();
    lane.changes.pop();
    wait_for_turn(index);
    const bool runs = change.state == CpuState::kRunning;
    const bool leaves = !runs && change.state != CpuState::kUnknown;
    const bool was_off = std::exchange(lane.off_cpu, leaves);
    if (change.time_ns < range.from_ns || !(runs || (leaves && !was_off))) continue;

    ContextSwitch next{.time_ns = change.time_ns, .cpu = change.cpu};
    if (const auto earlier = left.extract(change.cpu)) {
      if (runs && earlier.mapped().time_ns == change.time_ns) {
        next = earlier.mapped();
      } else {
        visit(earlier.mapped());
      }
    }
    if (runs) {
      next.to = threads[index];
      visit(next);
    } else {
      next.from = threads[index];
      next.blocks = change.state == CpuState::kBlocked;
      left[change.cpu] = next;
    }
  }
  for (const auto& [cpu, last] : left) visit(last);
}

}  // namespace calltape
