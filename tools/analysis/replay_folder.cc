#include "tools/analysis/replay_folder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "tools/analysis/value_text.h"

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

bool same_step(const ReplayLine& a, const ReplayLine& b) {
  return a.function == b.function && a.kind == b.kind && a.start == b.start && a.end == b.end &&
         a.site == b.site && a.other_caller == b.other_caller && a.kind != Kind::kGap &&
         same_detail(a.detail.get(), b.detail.get());
}

void set_time(ReplayLine& line, int64_t begin_ns, MeasuredTime time) {
  line.begin_ns = begin_ns;
  line.time.add(time);
  line.longest = time;
  line.longest_begin_ns = begin_ns;
}

void add_times(ReplayLine& line, const ReplayLine& more) {
  line.time.add(more.time);
  line.off_cpu += more.off_cpu;
}

template <typename T>
auto at(std::vector<T>& items, size_t index) {
  return items.begin() + static_cast<ptrdiff_t>(index);
}

}  // namespace

ReplayFolder::ReplayFolder(FoldOptions options, CpuChanges changes, Printer print)
    : options_(options), off_cpu_(std::move(changes)), print_(std::move(print)), levels_(1) {}

inline void ReplayFolder::set_end(ReplayLine& line, const Level& level, const Call& call) {
  line.off_cpu = off_cpu_.at(call.end_ns) - level.off_cpu_before;
  line.end = call.end;
  set_time(line, call.opened_ns, {call.end_ns - call.opened_ns, call.estimated});
  if (call.values != nullptr) [[unlikely]]
    set_detail(line, {.text = call_values_text(*call.values), .values = *call.values});
}

void ReplayFolder::set_detail(ReplayLine& line, ReplayDetail detail) {
  const size_t bytes =
      sizeof detail + 2 * detail.text.size() + count_values(detail.values.arguments) * sizeof(Value);
  largest_detail_ = std::max(largest_detail_, bytes);
  line.detail = std::make_shared<const ReplayDetail>(std::move(detail));
}

void ReplayFolder::open(const Call& call) {
  make_room();
  ReplayLine& line = nodes_.emplace_back().line;
  line.start = call.start;
  line.function = call.function;
  line.site = call.site;
  line.begin_ns = call.opened_ns;
  if (call.caller != levels_.back().function) line.other_caller = call.caller;
  levels_.push_back({call.function, nodes_.size() - 1, children_.size(), off_cpu_.at(call.opened_ns)});
}

void ReplayFolder::close(const Call& call) {
  fold_cycle();
  const Level level = levels_.back();
  if (levels_.size() == printed_levels_) {
    print_oldest(nodes_.size());
    levels_.pop_back();
    --printed_levels_;
    ReplayLine line;
    line.kind = Kind::kEnd;
    line.function = call.function;
    set_end(line, level, call);
    line.begin_ns = call.end_ns;
    print_(line, levels_.size() - 1);
    return;
  }
  levels_.pop_back();
  children_.resize(level.first_child);
  set_end(nodes_[level.node].line, level, call);
  nodes_[level.node].size = nodes_.size() - level.node;
  add_child(level.node);
}

void ReplayFolder::waited(int64_t time_ns, int64_t duration_ns) {
  ReplayLine line;
  line.kind = Kind::kWait;
  set_time(line, time_ns - duration_ns, {.ns = duration_ns});
  add_leaf(line);
}

void ReplayFolder::gap(int64_t time_ns, uint64_t lost_events) {
  ReplayLine line;
  line.kind = Kind::kGap;
  line.begin_ns = time_ns;
  line.lost_events = lost_events;
  add_leaf(line);
}

void ReplayFolder::paused(int64_t from_ns, int64_t to_ns) {
  ReplayLine line;
  line.kind = Kind::kPause;
  set_time(line, from_ns, {.ns = to_ns - from_ns});
  add_leaf(line);
}

void ReplayFolder::note(int64_t time_ns, std::string_view text, std::optional<double> value) {
  ReplayLine line;
  line.kind = value ? Kind::kCounter : Kind::kMark;
  line.begin_ns = time_ns;
  set_detail(line, {.text = std::string(text), .number = value.value_or(0)});
  add_leaf(line);
}

void ReplayFolder::finish() {
  fold_cycle();
  print_oldest(nodes_.size());
}

void ReplayFolder::add_leaf(const ReplayLine& line) {
  make_room();
  nodes_.push_back({line});
  add_child(nodes_.size() - 1);
}

// `node` is the last subtree, and complete.
void ReplayFolder::add_child(size_t node) {
  const size_t size = nodes_[node].size;
  if (options_.fold && children_.size() > levels_.back().first_child) {
    const size_t previous = children_.back();
    if (nodes_[previous].size == size && same_step(nodes_[previous].line, nodes_[node].line) &&
        alike(previous + 1, node + 1, size - 1)) {
      merge(previous, node, size);
      ++nodes_[previous].line.repeats;
      nodes_.resize(node);
      return;
    }
    // Only now is it known how often the previous child repeats.
    fold_cycle();
  }
  children_.push_back(nodes_.size() - size);
}

// Folds the last children of the innermost level, if they repeat those before them.
void ReplayFolder::fold_cycle() {
  if (!options_.fold) return;
  for (size_t period = 2; period <= kLongestCycle; ++period) {
    const size_t held = children_.size() - levels_.back().first_child;
    if (held <= period) return;
    if (extend_cycle(period) || (held >= 2 * period && start_cycle(period))) return;
  }
}

bool ReplayFolder::extend_cycle(size_t period) {
  const size_t cycle = children_[children_.size() - period - 1];
  if (nodes_[cycle].line.kind != Kind::kCycle) return false;
  const size_t round = cycle + nodes_[cycle].size;
  const size_t size = children_.back() + nodes_[children_.back()].size - round;
  if (nodes_[cycle].size != size + 1 || !alike(cycle + 1, round, size)) return false;
  ReplayLine& line = nodes_[cycle].line;
  ++line.repeats;
  ++line.count;
  for (size_t child = round; child < round + size; child += nodes_[child].size)
    add_times(line, nodes_[child].line);
  merge(cycle + 1, round, size);
  erase_nodes(round, size);
  children_.resize(children_.size() - period);
  return true;
}

bool ReplayFolder::start_cycle(size_t period) {
  const size_t first_child = children_.size() - 2 * period;
  const size_t first = children_[first_child];
  const size_t second = children_[first_child + period];
  const size_t size = second - first;
  if (children_.back() + nodes_[children_.back()].size != second + size || !alike(first, second, size))
    return false;
  merge(first, second, size);
  Node cycle;
  cycle.size = size + 1;
  cycle.line.kind = Kind::kCycle;
  cycle.line.repeats = cycle.line.count = 2;
  cycle.line.begin_ns = nodes_[first].line.begin_ns;
  for (size_t child = first; child < second; child += nodes_[child].size)
    add_times(cycle.line, nodes_[child].line);
  std::move_backward(at(nodes_, first), at(nodes_, second), at(nodes_, second + 1));
  nodes_[first] = cycle;
  erase_nodes(second + 1, size - 1);
  children_.resize(first_child + 1);
  return true;
}

bool ReplayFolder::alike(size_t first, size_t second, size_t size) const {
  for (size_t i = 0; i < size; ++i) {
    const Node& a = nodes_[first + i];
    const Node& b = nodes_[second + i];
    if (!same_step(a.line, b.line) || a.size != b.size || a.line.repeats != b.line.repeats) return false;
  }
  return true;
}

void ReplayFolder::merge(size_t into, size_t from, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    ReplayLine& kept = nodes_[into + i].line;
    const ReplayLine& later = nodes_[from + i].line;
    kept.count += later.count;
    add_times(kept, later);
    if (later.longest.ns > kept.longest.ns) {
      kept.longest = later.longest;
      kept.longest_begin_ns = later.longest_begin_ns;
    }
  }
}

void ReplayFolder::erase_nodes(size_t first, size_t size) {
  nodes_.erase(at(nodes_, first), at(nodes_, first + size));
}

void ReplayFolder::make_room() {
  if (nodes_.size() >= options_.most_held_lines) print_oldest((nodes_.size() + 1) / 2);
}

// Prints whole subtrees, and the first lines of open calls, until `at_least` nodes are gone.
void ReplayFolder::print_oldest(size_t at_least) {
  size_t nodes = 0;
  size_t children = 0;
  while (nodes < at_least) {
    if (printed_levels_ < levels_.size() && levels_[printed_levels_].node == nodes) {
      ReplayLine& line = nodes_[nodes++].line;
      line.kind = Kind::kBegin;
      print_(line, printed_levels_ - 1);
      levels_[printed_levels_++].first_child = 0;  // Once all before it is erased.
    } else {
      print_subtree(nodes, printed_levels_ - 1);
      nodes += nodes_[nodes].size;
      ++children;
    }
  }
  erase_nodes(0, nodes);
  children_.erase(children_.begin(), at(children_, children));
  for (size_t& child : children_) child -= nodes;
  for (size_t i = printed_levels_; i < levels_.size(); ++i) {
    levels_[i].node -= nodes;
    levels_[i].first_child -= children;
  }
}

void ReplayFolder::print_subtree(size_t root, size_t depth) {
  subtree_ends_.clear();
  for (size_t i = root; i < root + nodes_[root].size; ++i) {
    while (!subtree_ends_.empty() && subtree_ends_.back() == i) subtree_ends_.pop_back();
    print_(nodes_[i].line, depth + subtree_ends_.size());
    subtree_ends_.push_back(i + nodes_[i].size);
  }
}

}  // namespace calltape
