#include "tools/analysis/locks.h"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <ranges>
#include <string_view>

namespace calltape {
namespace {

using Kind = LockOperation::Kind;

constexpr size_t kMostWaits = 1024;
constexpr int64_t kShortestWaitNs = 1'000;
constexpr size_t kMostHolds = 256;  // Of one thread. More mean that its unlocks are not recorded.
constexpr size_t kHolderFrames = 3;
constexpr int64_t kClockSlackNs = 20'000;

const absl::flat_hash_map<std::string_view, LockOperation>& known_operations() {
  static const absl::flat_hash_map<std::string_view, LockOperation> operations = {
      {"pthread_mutex_lock", {Kind::kLock}},
      {"pthread_mutex_timedlock", {Kind::kTimedLock}},
      {"pthread_mutex_clocklock", {Kind::kTimedLock}},
      {"pthread_mutex_trylock", {Kind::kTryLock}},
      {"pthread_mutex_unlock", {Kind::kUnlock}},
      {"pthread_rwlock_wrlock", {Kind::kLock}},
      {"pthread_rwlock_timedwrlock", {Kind::kTimedLock}},
      {"pthread_rwlock_clockwrlock", {Kind::kTimedLock}},
      {"pthread_rwlock_trywrlock", {Kind::kTryLock}},
      {"pthread_rwlock_rdlock", {Kind::kLock, true}},
      {"pthread_rwlock_timedrdlock", {Kind::kTimedLock, true}},
      {"pthread_rwlock_clockrdlock", {Kind::kTimedLock, true}},
      {"pthread_rwlock_tryrdlock", {Kind::kTryLock, true}},
      {"pthread_rwlock_unlock", {Kind::kUnlock}},
      {"pthread_spin_lock", {Kind::kLock}},
      {"pthread_spin_trylock", {Kind::kTryLock}},
      {"pthread_spin_unlock", {Kind::kUnlock}},
      {"mtx_lock", {Kind::kLock}},
      {"mtx_timedlock", {Kind::kTimedLock}},
      {"mtx_trylock", {Kind::kTryLock}},
      {"mtx_unlock", {Kind::kUnlock}},
      {"pthread_cond_wait", {Kind::kConditionWait}},
      {"pthread_cond_timedwait", {Kind::kConditionWait}},
      {"pthread_cond_clockwait", {Kind::kConditionWait}},
      {"cnd_wait", {Kind::kConditionWait}},
      {"cnd_timedwait", {Kind::kConditionWait}},
      {"std::condition_variable::wait(std::unique_lock<std::mutex>&)", {Kind::kConditionWait}},
  };
  return operations;
}

// 0 if it was not recorded.
uint64_t pointer_argument(const Call& call, size_t index) {
  if (call.values == nullptr || index >= call.values->arguments.size()) return 0;
  const Value& value = call.values->arguments[index];
  return value.kind == Value::Kind::kPointer ? value.bits : 0;
}

// Nothing if the tape does not say.
std::optional<bool> has_acquired(const Call& call, LockOperation operation) {
  if (call.end != Call::End::kReturned && call.end != Call::End::kInferred) return false;
  if (call.values != nullptr && call.values->result && call.values->result->kind != Value::Kind::kUnavailable)
    return call.values->result->bits == 0 || call.values->result->bits == EOWNERDEAD;
  return operation.kind == Kind::kLock ? std::optional(true) : std::nullopt;
}

}  // namespace

std::vector<LockOperation> lock_operations(const Catalog& catalog) {
  std::vector<LockOperation> operations(catalog.functions.size());
  for (FunctionId id = 0; id < operations.size(); ++id) {
    const auto known = known_operations().find(catalog.functions[id].name);
    if (known != known_operations().end()) operations[id] = known->second;
  }
  return operations;
}

void LockWaits::add(const Call& call, LockOperation operation) {
  if (call.end_ns - call.opened_ns < kShortestWaitNs) return;
  waits.push_back({call.function, call.thread, pointer_argument(call, 0), call.opened_ns, call.end_ns,
                   operation.shared, has_acquired(call, operation).value_or(false)});
  std::ranges::push_heap(waits, std::greater(), &LockWait::duration_ns);
  if (waits.size() <= kMostWaits) return;
  std::ranges::pop_heap(waits, std::greater(), &LockWait::duration_ns);
  waits.pop_back();
}

std::vector<Contention> contentions_of(const LockWaits& waits, int64_t least_ns) {
  std::vector<LockWait> in_order = waits.waits;
  std::ranges::sort(in_order, {},
                    [](const LockWait& wait) { return std::pair(wait.address, wait.begin_ns); });
  std::vector<Contention> contentions;
  for (const LockWait& wait : in_order) {
    if (contentions.empty() || contentions.back().waits.front().address != wait.address)
      contentions.emplace_back();
    contentions.back().waits.push_back(wait);
    contentions.back().waited_ns += wait.duration_ns();
  }
  std::erase_if(contentions, [&](const Contention& contention) { return contention.waited_ns < least_ns; });
  std::ranges::sort(contentions, std::greater(), &Contention::waited_ns);
  return contentions;
}

LockHolderSearch::LockHolderSearch(const Catalog& catalog, const std::vector<Contention*>& contentions)
    : catalog_(catalog), operations_(lock_operations(catalog)), threads_(catalog) {
  for (Contention* contention : contentions)
    contentions_[contention->waits.front().address].push_back(contention);
}

void LockHolderSearch::open(const Call& call) {
  threads_.select(call.thread).stack.push_back({call.function, call.serial, call.opened_ns});
}

void LockHolderSearch::close(const Call& call) {
  ThreadState& thread = threads_.select(call.thread);
  const LockOperation operation = operations_[call.function];
  if (operation.kind == Kind::kConditionWait) {
    wait_for_condition(thread, call);
  } else if (operation.kind == Kind::kUnlock) {
    release(thread, call);
  } else {
    for (Hold& hold : thread.holds) {
      if (call.serial < hold.serial || call.self_ns <= hold.busy_ns) continue;
      hold.busy_in = call.function;
      hold.busy_ns = call.self_ns;
    }
    if (operation.kind != Kind::kNone) acquire(thread, call, operation);
  }
  if (call.end == Call::End::kUnfinished) end_holds(call.thread, call.end_ns);
  thread.stack.pop_back();
}

void LockHolderSearch::acquire(ThreadState& thread, const Call& call, LockOperation operation) {
  const uint64_t address = pointer_argument(call, 0);
  const std::optional<bool> acquired = has_acquired(call, operation);
  if (address == 0 || !acquired.value_or(true)) return;
  std::erase_if(thread.holds, [&](const Hold& hold) { return hold.address == address && !hold.certain; });
  if (const auto held = std::ranges::find(thread.holds, address, &Hold::address);
      held != thread.holds.end()) {
    ++held->count;
    return;
  }
  if (thread.holds.size() == kMostHolds) thread.holds.erase(thread.holds.begin());
  const auto outer = thread.stack | std::views::reverse;
  const auto taker = std::ranges::find_if(outer | std::views::drop(1), [this](const Frame& frame) {
    return !catalog_.functions[frame.function].library;
  });
  thread.holds.push_back({.address = address,
                          .serial = call.serial,
                          .begin_ns = call.end_ns,
                          .shared = operation.shared,
                          .certain = acquired.has_value(),
                          .taker = taker != outer.end() ? taker->function : kNone});
}

void LockHolderSearch::release(ThreadState& thread, const Call& call) {
  const uint64_t address = pointer_argument(call, 0);
  const auto held = std::ranges::find(thread.holds, address, &Hold::address);
  if (held == thread.holds.end()) {
    // It was taken before the tape began, or by code that is not traced.
    const Hold unseen{.address = address, .serial = call.serial, .begin_ns = thread.stack.front().opened_ns};
    blame(call.thread, unseen, call.begin_ns, Evidence::kReleaseOnly);
  } else if (--held->count == 0) {
    blame(call.thread, *held, call.begin_ns, call.estimated ? Evidence::kEstimated : Evidence::kTimed);
    thread.holds.erase(held);
  }
}

// The mutex is free for the length of the wait. If the call does not name it, it is the one taken last.
void LockHolderSearch::wait_for_condition(ThreadState& thread, const Call& call) {
  if (thread.holds.empty()) return;
  const uint64_t address =
      catalog_.functions[call.function].name.starts_with("std::") ? 0 : pointer_argument(call, 1);
  const auto held =
      address != 0 ? std::ranges::find(thread.holds, address, &Hold::address) : thread.holds.end() - 1;
  if (held == thread.holds.end()) return;
  blame(call.thread, *held, call.begin_ns, Evidence::kTimed);
  held->begin_ns = call.end_ns;
  held->busy_ns = 0;
  held->busy_in = kNone;
}

void LockHolderSearch::end_holds(ThreadId thread, int64_t end_ns) {
  std::vector<Hold>& holds = threads_.select(thread).holds;
  for (const Hold& hold : holds) {
    if (hold.certain) blame(thread, hold, end_ns, Evidence::kTimed);
  }
  holds.clear();
}

void LockHolderSearch::thread_ended(ThreadId thread) {
  end_holds(thread, INT64_MAX);
  threads_.forget(thread);
}

std::vector<FunctionId> LockHolderSearch::stack_around(const ThreadState& thread, const Hold& hold) const {
  std::vector<FunctionId> stack;
  for (const Frame& frame : thread.stack | std::views::reverse) {
    if (stack.size() == kHolderFrames) break;
    if (frame.serial < hold.serial && !catalog_.functions[frame.function].library)
      stack.push_back(frame.function);
  }
  if (stack.empty() && hold.taker != kNone) stack.push_back(hold.taker);
  return stack;
}

ProcessId LockHolderSearch::family_of(ThreadId thread) const {
  ProcessId process = catalog_.threads[thread].process;
  // A damaged tape may make a process its own ancestor.
  for (size_t steps = catalog_.processes.size(); steps > 0 && catalog_.processes[process].parent != kNone;
       --steps)
    process = catalog_.processes[process].parent;
  return process;
}

void LockHolderSearch::blame(ThreadId thread, const Hold& hold, int64_t end_ns, Evidence evidence) {
  const auto wanted = contentions_.find(hold.address);
  if (wanted == contentions_.end()) return;
  for (Contention* contention : wanted->second) {
    const ThreadId waiter = contention->waits.front().thread;
    int64_t held_ns = 0;
    // The waits of one call do not overlap, so their ends are in order too.
    for (auto wait = std::ranges::upper_bound(contention->waits, hold.begin_ns, {}, &LockWait::end_ns);
         wait != contention->waits.end() && wait->begin_ns < end_ns; ++wait) {
      // A hold that seems to go on after the waiter got the lock had ended unseen.
      const bool outlasts = end_ns - kClockSlackNs > wait->end_ns;
      if (outlasts &&
          (evidence == Evidence::kReleaseOnly || (evidence == Evidence::kTimed && wait->acquired)))
        continue;
      if ((hold.shared && wait->shared) || (thread == waiter && wait->acquired)) continue;
      held_ns += std::min(end_ns, wait->end_ns) - std::max(hold.begin_ns, wait->begin_ns);
    }
    if (held_ns <= 0 || family_of(thread) != family_of(waiter)) continue;

    std::vector<FunctionId> stack = stack_around(threads_.select(thread), hold);
    auto holder = std::ranges::find_if(contention->holders, [&](const LockHolder& known) {
      return known.thread == thread && known.stack == stack;
    });
    if (holder == contention->holders.end()) {
      holder = contention->holders.insert(
          holder, {.thread = thread,
                   .stack = std::move(stack),
                   .since_ns = hold.begin_ns,
                   .shared = hold.shared,
                   .other_process = catalog_.threads[thread].process != catalog_.threads[waiter].process});
    }
    if (held_ns > holder->held_ns && hold.busy_ns >= (end_ns - hold.begin_ns) / 2)
      holder->busy_in = hold.busy_in;
    ++holder->holds;
    holder->held_ns += held_ns;
  }
}

void LockHolderSearch::finish() {
  for (const auto& [address, contentions] : contentions_) {
    for (Contention* contention : contentions) {
      // Forks have their private locks at the same addresses, so they count only for want of a nearer holder.
      int64_t nearer_ns = 0;
      for (const LockHolder& holder : contention->holders)
        nearer_ns += holder.other_process ? 0 : holder.held_ns;
      if (nearer_ns >= contention->waited_ns / 2)
        std::erase_if(contention->holders, [](const LockHolder& holder) { return holder.other_process; });
      std::ranges::sort(contention->holders, std::greater(), &LockHolder::held_ns);
    }
  }
}

}  // namespace calltape
