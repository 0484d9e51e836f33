#include "tools/analysis/replay_folder.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "tools/text/value_text.h"

namespace calltape {
namespace {

using Kind = ReplayLine::Kind;

bool same_detail(const ReplayDetail* a, const ReplayDetail* b) {
  return a == b || (a != nullptr && b != nullptr && a->text == b->text &&
                    std::bit_cast<uint64_t>(a->number) == std::bit_cast<uint64_t>(b->number));
}

size_t count_values(const std::vector<Value>& values) {
  size_t count = values.size();
  for (const Value& value : values) count += count_values(value.fields);
  return count;
}

[[gnu::always_inline]] inline bool same_step(const ReplayLine& a, const ReplayLine& b) {
  return a.step() == b.step() &&
         (a.extras == b.extras || (a.kind != Kind::kGap && same_detail(a.detail(), b.detail())));
}

ReplayLine::Extras& extras_of(ReplayLine& line) {
  if (line.extras == nullptr) line.extras = std::make_unique<ReplayLine::Extras>();
  return *line.extras;
}

void set_time(ReplayLine& line, int64_t begin_ns, MeasuredTime time) {
  line.time = {time.ns, time.ns * static_cast<int64_t>(time.estimated)};
  line.longest = time;
  line.longest_begin_ns = begin_ns;
}

[[gnu::always_inline]] inline void add_times(ReplayLine& line, const ReplayLine& more) {
  line.time.add(more.time);
  if (more.extras != nullptr) [[unlikely]]
    extras_of(line).off_cpu += more.extras->off_cpu;
}

}  // namespace

ReplayFolder::ReplayFolder(FoldOptions options, CpuChanges changes, Printer print)
    : options_(options), off_cpu_(std::move(changes)), print_(std::move(print)), levels_(1) {}

[[gnu::always_inline]] inline ReplayLine& ReplayFolder::add_line(const ReplayStep& step, int64_t begin_ns) {
  if (end_ == room_end_) [[unlikely]]
    make_room();
  Node& added = node(end_++);
  added.size = 1;
  static_cast<ReplayStep&>(added.line) = step;
  added.line.repeats = added.line.count = 1;
  added.line.begin_ns = begin_ns;
  set_time(added.line, 0, {});
  return added.line;
}

[[gnu::always_inline]] inline ReplayLine& ReplayFolder::add_call(const Call& call) {
  return add_line({.function = call.function,
                   .other_caller = call.caller != levels_.back().function ? call.caller : kNone,
                   .site = call.site,
                   .start = call.start},
                  call.opened_ns);
}

[[gnu::always_inline]] inline void ReplayFolder::set_end(ReplayLine& line, const Level& level,
                                                         const Call& call) {
  const OffCpu& off_cpu = off_cpu_.at(call.end_ns);
  if (off_cpu.total() != level.off_cpu_before.total()) [[unlikely]]
    extras_of(line).off_cpu = off_cpu - level.off_cpu_before;
  line.end = call.end;
  set_time(line, call.opened_ns, {call.end_ns - call.opened_ns, call.estimated});
  if (call.values != nullptr) [[unlikely]]
    set_values(line, *call.values);
}

[[gnu::noinline]] void ReplayFolder::set_values(ReplayLine& line, const CallValues& values) {
  set_detail(line, {.text = call_values_text(values), .values = values});
}

void ReplayFolder::set_detail(ReplayLine& line, ReplayDetail detail) {
  const size_t bytes = sizeof(ReplayLine::Extras) + sizeof detail + 2 * detail.text.size() +
                       count_values(detail.values.arguments) * sizeof(Value);
  largest_extras_ = std::max(largest_extras_, bytes);
  extras_of(line).detail = std::make_unique<const ReplayDetail>(std::move(detail));
}

// Of a line with the children from `first_child` on. Without any, that is its function.
[[gnu::always_inline]] inline uint64_t ReplayFolder::outline_of(FunctionId function, size_t first_child) {
  uint64_t outline = function;
  for (const Child& child : std::span(children_).subspan(first_child))
    outline = (outline + node(child.node).line.repeats) * 0x9e3779b97f4a7c15U + std::rotl(child.outline, 17);
  return outline;
}

// Folds the last children of the innermost level, if they repeat those before them. The child that lies one
// period before the last must then be the cycle so far, or be like the last.
[[gnu::always_inline]] inline void ReplayFolder::fold_cycle() {
  const Child* const end = std::to_address(children_.end());
  const size_t held = end - (children_.data() + levels_.back().first_child);
  if (held <= 2 || !options_.fold) return;
  const Child* const last = end - 1;
  for (size_t period = 2, longest = std::min(kLongestCycle, held - 1); period <= longest; ++period) {
    const Child& before = *(last - period);
    if (before.period == period && extend_cycle(period)) return;
    if (before.outline == last->outline && held >= 2 * period && start_cycle(period)) return;
  }
}

// `index` is that of the last subtree, which is complete.
[[gnu::always_inline]] inline void ReplayFolder::add_child(size_t index, uint64_t outline) {
  const size_t size = end_ - index;
  if (options_.fold && std::to_address(children_.end()) > children_.data() + levels_.back().first_child) {
    const size_t previous = children_.back().node;
    if (children_.back().outline == outline && same_step(node(previous).line, node(index).line) &&
        (size == 1 || alike(previous + 1, index + 1, size - 1))) {
      merge(previous, index, size);
      ++node(previous).line.repeats;
      end_ = index;
      return;
    }
    // Only now is it known how often the previous child repeats.
    fold_cycle();
  }
  children_.push_back({end_ - size, outline, 0});
}

void ReplayFolder::open(const Call& call) {
  add_call(call);
  levels_.push_back({call.function, end_ - 1, children_.size(), off_cpu_.at(call.opened_ns)});
}

void ReplayFolder::close(const Call& call) {
  fold_cycle();
  if (levels_.size() == printed_levels_) [[unlikely]] {
    close_printed(call);
    return;
  }
  const Level& level = levels_.back();
  const size_t index = level.node;
  const uint64_t outline = outline_of(call.function, level.first_child);
  children_.erase(children_.begin() + level.first_child, children_.end());
  set_end(node(index).line, level, call);
  node(index).size = end_ - index;
  levels_.pop_back();
  add_child(index, outline);
}

void ReplayFolder::leaf(const Call& call) {
  if (!off_cpu_.stands_still_until(call.end_ns)) [[unlikely]] {
    open(call);
    close(call);
    return;
  }
  set_time(add_call(call), call.opened_ns, {call.end_ns - call.opened_ns, call.estimated});
  add_child(end_ - 1, call.function);
}

[[gnu::noinline]] void ReplayFolder::close_printed(const Call& call) {
  print_oldest(end_);
  ReplayLine line;
  line.kind = Kind::kEnd;
  line.function = call.function;
  line.begin_ns = call.end_ns;
  set_end(line, levels_.back(), call);
  levels_.pop_back();
  --printed_levels_;
  print_(line, levels_.size() - 1);
}

void ReplayFolder::add_stretch(Kind kind, int64_t from_ns, int64_t to_ns) {
  set_time(add_line({.kind = kind}, from_ns), from_ns, {.ns = to_ns - from_ns});
  add_child(end_ - 1, kNone);
}

void ReplayFolder::gap(int64_t time_ns, uint64_t lost_events) {
  extras_of(add_line({.kind = Kind::kGap}, time_ns)).lost_events = lost_events;
  add_child(end_ - 1, kNone);
}

void ReplayFolder::note(int64_t time_ns, std::string_view text, std::optional<double> value) {
  set_detail(add_line({.kind = value ? Kind::kCounter : Kind::kMark}, time_ns),
             {.text = std::string(text), .number = value.value_or(0)});
  add_child(end_ - 1, kNone);
}

void ReplayFolder::finish() {
  fold_cycle();
  print_oldest(end_);
}

bool ReplayFolder::extend_cycle(size_t period) {
  const size_t cycle = children_[children_.size() - period - 1].node;
  const size_t round = cycle + node(cycle).size;
  const size_t size = children_.back().node + node(children_.back().node).size - round;
  if (node(cycle).size != size + 1 || !alike(cycle + 1, round, size)) return false;
  ReplayLine& line = node(cycle).line;
  ++line.repeats;
  ++line.count;
  for (size_t child = round; child < round + size; child += node(child).size)
    add_times(line, node(child).line);
  merge(cycle + 1, round, size);
  erase_nodes(round, size);
  children_.erase(children_.end() - period, children_.end());
  return true;
}

bool ReplayFolder::start_cycle(size_t period) {
  const size_t first_child = children_.size() - 2 * period;
  const size_t first = children_[first_child].node;
  const size_t second = children_[first_child + period].node;
  const size_t size = second - first;
  if (children_.back().node + node(children_.back().node).size != second + size ||
      !alike(first, second, size))
    return false;
  const uint64_t outline = outline_of(kNone, first_child + period);
  merge(first, second, size);
  Node cycle;
  cycle.size = size + 1;
  cycle.line.kind = Kind::kCycle;
  cycle.line.repeats = cycle.line.count = 2;
  cycle.line.begin_ns = node(first).line.begin_ns;
  for (size_t child = first; child < second; child += node(child).size)
    add_times(cycle.line, node(child).line);
  for (size_t index = second; index > first; --index) node(index) = std::move(node(index - 1));
  node(first) = std::move(cycle);
  erase_nodes(second + 1, size - 1);
  children_.erase(children_.begin() + first_child + 1, children_.end());
  children_.back() = {first, outline, period};
  return true;
}

bool ReplayFolder::alike(size_t first, size_t second, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    const Node& a = node(first + i);
    const Node& b = node(second + i);
    if (!same_step(a.line, b.line) || a.size != b.size || a.line.repeats != b.line.repeats) return false;
  }
  return true;
}

// Leaves the later lines without extras.
void ReplayFolder::merge(size_t into, size_t from, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    ReplayLine& kept = node(into + i).line;
    ReplayLine& later = node(from + i).line;
    kept.count += later.count;
    add_times(kept, later);
    if (later.longest.ns > kept.longest.ns) {
      kept.longest = later.longest;
      kept.longest_begin_ns = later.longest_begin_ns;
    }
    later.extras.reset();
  }
}

void ReplayFolder::erase_nodes(size_t first, size_t size) {
  end_ -= size;
  for (size_t index = first; index < end_; ++index) node(index) = std::move(node(index + size));
}

[[gnu::noinline]] void ReplayFolder::make_room() {
  if (const size_t held = end_ - first_; held >= options_.most_held_lines) {
    print_oldest(first_ + (held + 1) / 2);
  } else if (held == nodes_.size()) {
    std::vector<Node> larger(std::max<size_t>(2 * held, 4));
    for (size_t index = first_; index < end_; ++index) larger[index % larger.size()] = std::move(node(index));
    nodes_ = std::move(larger);
    mask_ = nodes_.size() - 1;
  }
  room_end_ = first_ + std::min(nodes_.size(), options_.most_held_lines);
}

// Prints whole subtrees, and the first lines of open calls, until all before `until` is gone.
void ReplayFolder::print_oldest(size_t until) {
  size_t children = 0;
  while (first_ < until) {
    if (printed_levels_ < levels_.size() && levels_[printed_levels_].node == first_) {
      ReplayLine& line = node(first_++).line;
      line.kind = Kind::kBegin;
      print_(line, printed_levels_ - 1);
      levels_[printed_levels_++].first_child = 0;  // Once all before it is erased.
    } else {
      print_first_subtree(printed_levels_ - 1);
      ++children;
    }
  }
  children_.erase(children_.begin(), children_.begin() + children);
  for (size_t i = printed_levels_; i < levels_.size(); ++i) levels_[i].first_child -= children;
}

void ReplayFolder::print_first_subtree(size_t depth) {
  subtree_ends_.clear();
  const size_t end = first_ + node(first_).size;
  for (size_t index = std::exchange(first_, end); index < end; ++index) {
    Node& printed = node(index);
    print_(printed.line, depth + subtree_ends_.size());
    printed.line.extras.reset();
    if (printed.size > 1) subtree_ends_.push_back(index + printed.size);
    while (!subtree_ends_.empty() && subtree_ends_.back() == index + 1) subtree_ends_.pop_back();
  }
}

}  // namespace calltape
