// Turns one thread's calls into the lines of `calltape replay`, with repeats folded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/analysis/replay_line.h"

namespace calltape {

struct FoldOptions {
  bool fold = true;
  // When more lines than this are held, the older half is printed and can no longer be folded.
  size_t most_held_lines = size_t{1} << 15U;
};

// Neighbours fold if they and all beneath them are alike in everything but time.
class ReplayFolder {
 public:
  static constexpr size_t kLongestCycle = 8;
  using Printer = std::function<void(const ReplayLine& line, size_t depth)>;

  ReplayFolder(FoldOptions options, CpuChanges changes, Printer print);

  void open(const Call& call);
  void close(const Call& call);
  void leaf(const Call& call);
  void waited(int64_t time_ns, int64_t duration_ns) {
    add_stretch(ReplayLine::Kind::kWait, time_ns - duration_ns, time_ns);
  }
  void gap(int64_t time_ns, uint64_t lost_events);
  void paused(int64_t from_ns, int64_t to_ns) { add_stretch(ReplayLine::Kind::kPause, from_ns, to_ns); }
  // A counter has a value.
  void note(int64_t time_ns, std::string_view text, std::optional<double> value);
  // Prints what is held. No call may be open.
  void finish();

  [[nodiscard]] size_t held_bytes() const {
    return nodes_.size() * sizeof(Node) + (end_ - first_) * largest_extras_;
  }

 private:
  // Held lines lie in the order of printing, so a subtree is a range and nothing needs recursion.
  struct Node {
    ReplayLine line;
    size_t size = 1;  // Of its subtree, once that is complete.
  };
  // A complete subtree. Its outline and period rule out most folds without a look at its nodes.
  struct Child {
    size_t node;
    uint64_t outline;  // A hash, equal for subtrees that are alike.
    size_t period;     // How many children it has if it is a cycle, and else 0.
  };
  // An open call, or at the bottom the thread itself.
  struct Level {
    FunctionId function = kNone;
    size_t node = 0;         // Unless it is printed.
    size_t first_child = 0;  // Into children_.
    OffCpu off_cpu_before = {};
  };

  Node& node(size_t index) { return nodes_[index & mask_]; }
  uint64_t outline_of(FunctionId function, size_t first_child);
  ReplayLine& add_line(const ReplayStep& step, int64_t begin_ns);
  ReplayLine& add_call(const Call& call);
  void set_end(ReplayLine& line, const Level& level, const Call& call);
  void set_values(ReplayLine& line, const CallValues& values);
  void set_detail(ReplayLine& line, ReplayDetail detail);
  void close_printed(const Call& call);
  void add_stretch(ReplayLine::Kind kind, int64_t from_ns, int64_t to_ns);
  void add_child(size_t index, uint64_t outline);
  void fold_cycle();
  bool extend_cycle(size_t period);
  bool start_cycle(size_t period);
  bool alike(size_t first, size_t second, size_t size);
  void merge(size_t into, size_t from, size_t size);
  void erase_nodes(size_t first, size_t size);
  void make_room();
  void print_oldest(size_t until);
  void print_first_subtree(size_t depth);

  FoldOptions options_;
  size_t largest_extras_ = sizeof(ReplayLine::Extras);  // Roughly, in bytes.
  OffCpuClock off_cpu_;
  Printer print_;
  // A ring, which holds the indexes from first_ up to end_. Its other nodes have no extras.
  std::vector<Node> nodes_;
  size_t mask_ = 0;
  size_t first_ = 0;
  size_t end_ = 0;
  size_t room_end_ = 0;          // When end_ gets here, the ring is full or holds all that it may.
  std::vector<Child> children_;  // The held children of each level in turn.
  std::vector<Level> levels_;
  size_t printed_levels_ = 1;         // Of these, only the last can have children that are held.
  std::vector<size_t> subtree_ends_;  // Scratch for print_first_subtree().
};

}  // namespace calltape
