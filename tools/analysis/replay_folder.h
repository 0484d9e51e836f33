// Turns one thread's calls into the lines of `calltape replay`, with repeats folded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/measured_time.h"
#include "tools/calls/call_stream.h"
#include "tools/calls/schedule.h"

namespace calltape {

// What a line holds of the program's data. Lines with details fold only if these are equal.
struct ReplayDetail {
  std::string text;  // A call's values as text, a mark's text, or a counter's name.
  double number = 0;
  CallValues values = {};
};

struct ReplayLine {
  enum class Kind : uint8_t {
    kCall,   // The lines beneath it are its callees.
    kBegin,  // A call too large to hold until it ends. Its end and times come in a kEnd at the same depth.
    kEnd,
    kCycle,  // The lines beneath it repeat as a group.
    kWait,
    kGap,
    kPause,
    kMark,
    kCounter
  };

  Kind kind = Kind::kCall;
  Call::Start start = Call::Start::kCalled;
  Call::End end = Call::End::kReturned;
  FunctionId function = kNone;
  FunctionId other_caller = kNone;  // The true caller, where that is not the call around it.
  CallSiteId site = kNone;
  uint64_t lost_events = 0;
  std::shared_ptr<const ReplayDetail> detail;
  uint64_t repeats = 1;  // In a row, each time that the line above it runs.

  // The fields below cover all that the line stands for, so also the repeats of the lines above it.
  uint64_t count = 1;
  int64_t begin_ns = 0;  // Of the first; for a kEnd, when the call ended.
  TimeSum time;
  OffCpu off_cpu;        // Part of `time`, for calls and cycles.
  MeasuredTime longest;  // Not set for a cycle.
  int64_t longest_begin_ns = 0;
};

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
  void waited(int64_t time_ns, int64_t duration_ns);
  void gap(int64_t time_ns, uint64_t lost_events);
  void paused(int64_t from_ns, int64_t to_ns);
  // A counter has a value.
  void note(int64_t time_ns, std::string_view text, std::optional<double> value);
  // Prints what is held. No call may be open.
  void finish();

  [[nodiscard]] size_t held_bytes() const {
    return nodes_.capacity() * sizeof(Node) + nodes_.size() * largest_detail_;
  }

 private:
  // Held lines lie in the order of printing, so a subtree is a range and nothing needs recursion.
  struct Node {
    ReplayLine line;
    size_t size = 1;  // Of its subtree, once that is complete.
  };
  // An open call, or at the bottom the thread itself.
  struct Level {
    FunctionId function = kNone;
    size_t node = 0;         // Unless it is printed.
    size_t first_child = 0;  // Into children_.
    OffCpu off_cpu_before = {};
  };

  void set_end(ReplayLine& line, const Level& level, const Call& call);
  void set_detail(ReplayLine& line, ReplayDetail detail);
  void add_leaf(const ReplayLine& line);
  void add_child(size_t node);
  void fold_cycle();
  bool extend_cycle(size_t period);
  bool start_cycle(size_t period);
  [[nodiscard]] bool alike(size_t first, size_t second, size_t size) const;
  void merge(size_t into, size_t from, size_t size);
  void erase_nodes(size_t first, size_t size);
  void make_room();
  void print_oldest(size_t at_least);
  void print_subtree(size_t root, size_t depth);

  FoldOptions options_;
  size_t largest_detail_ = 0;  // Roughly, in bytes.
  OffCpuClock off_cpu_;
  Printer print_;
  std::vector<Node> nodes_;
  std::vector<size_t> children_;  // The held, complete children of each level in turn.
  std::vector<Level> levels_;
  size_t printed_levels_ = 1;         // Of these, only the last can have children that are held.
  std::vector<size_t> subtree_ends_;  // Scratch for print_subtree().
};

}  // namespace calltape
