#include "tools/analysis/causes.h"

#include <algorithm>
#include <functional>

namespace calltape {
namespace {

using Kind = Cause::Kind;

constexpr size_t kMostCauses = 5;
constexpr size_t kLongestPath = 256;
// A cause has at least this part of the extra time.
constexpr int64_t kLeastPart = 20;

// A profile with its sums made, and scaled down to one call. kNone is a node without calls or time.
class Tree {
 public:
  explicit Tree(const CallProfile& profile)
      : profile_(profile),
        totals_(profile.nodes.size()),
        off_cpu_(profile.nodes.size()),
        children_(profile.nodes.size()) {
    for (auto node = static_cast<uint32_t>(totals_.size()); node-- > 0;) {
      totals_[node] += profile.nodes[node].self_ns;
      off_cpu_[node] += profile.nodes[node].off_cpu;
      const uint32_t parent = profile.nodes[node].parent;
      if (parent == kNone) continue;
      totals_[parent] += totals_[node];
      off_cpu_[parent] += off_cpu_[node];
      children_[parent].push_back(node);
    }
  }

  [[nodiscard]] uint32_t root() const { return totals_.empty() ? kNone : 0; }
  [[nodiscard]] FunctionId function(uint32_t node) const { return profile_.nodes[node].function; }
  [[nodiscard]] const std::vector<uint32_t>& children(uint32_t node) const { return children_[node]; }
  [[nodiscard]] uint32_t child(uint32_t node, FunctionId function) const {
    const auto found = node != kNone ? profile_.index.find({node, function}) : profile_.index.end();
    return found != profile_.index.end() ? found->second : kNone;
  }
  [[nodiscard]] double calls(uint32_t node) const {
    return node != kNone
               ? static_cast<double>(profile_.nodes[node].calls) / static_cast<double>(profile_.calls)
               : 0;
  }
  [[nodiscard]] int64_t mean(int64_t ns) const { return ns / std::max<int64_t>(profile_.calls, 1); }
  [[nodiscard]] MeasuredTime total(uint32_t node) const {
    if (node == kNone) return {};
    return {mean(totals_[node]), profile_.nodes[node].stretches.value().estimated};
  }
  // It is what the callees leave, so it shares their doubt.
  [[nodiscard]] MeasuredTime self(uint32_t node) const {
    if (node == kNone) return {};
    TimeSum self{profile_.nodes[node].self_ns, 0};
    for (const uint32_t child : children_[node]) self.add(0, profile_.nodes[child].stretches.estimated_ns);
    return {mean(self.ns), self.value().estimated || total(node).estimated};
  }
  [[nodiscard]] int64_t duration_ns() const {
    return total(root()).ns +
           mean(profile_.waited_ns + profile_.runtime_ns + profile_.suspended_ns + profile_.missing_ns +
                profile_.off_cpu[CpuState::kPreempted] + profile_.off_cpu[CpuState::kInterrupted]);
  }
  [[nodiscard]] int64_t total_blocked_ns(uint32_t node) const {
    return mean(off_cpu_[node][CpuState::kBlocked]);
  }
  [[nodiscard]] int64_t self_blocked_ns(uint32_t node) const {
    return mean(profile_.nodes[node].off_cpu[CpuState::kBlocked]);
  }

  [[nodiscard]] std::vector<FunctionId> heaviest_path(uint32_t node) const {
    return heaviest_path(node, [this](uint32_t part) { return totals_[part]; });
  }
  [[nodiscard]] std::vector<FunctionId> path_to_most(CpuState state) const {
    return heaviest_path(root(), [&](uint32_t part) { return off_cpu_[part][state]; });
  }

 private:
  [[nodiscard]] std::vector<FunctionId> heaviest_path(uint32_t node,
                                                      const std::function<int64_t(uint32_t)>& weight) const {
    std::vector<FunctionId> path;
    const auto has_most = [&, whole = weight(node)](uint32_t child) { return weight(child) > whole / 2; };
    while (true) {
      const auto next = std::ranges::find_if(children_[node], has_most);
      if (next == children_[node].end()) return path;
      node = *next;
      path.push_back(function(node));
    }
  }

  const CallProfile& profile_;
  std::vector<int64_t> totals_;
  std::vector<OffCpu> off_cpu_;
  std::vector<std::vector<uint32_t>> children_;
};

class Comparison {
 public:
  Comparison(const CallProfile& slow, const CallProfile& typical)
      : slow_(slow),
        typical_(typical),
        least_ns_(std::max<int64_t>((slow_.duration_ns() - typical_.duration_ns()) / kLeastPart, 1)) {
    add({.kind = Kind::kRecorder,
         .time = {slow.waited_ns},
         .typical_time = {typical_.mean(typical.waited_ns)}});
    add({.kind = Kind::kRuntime,
         .time = {slow.runtime_ns},
         .typical_time = {typical_.mean(typical.runtime_ns)}});
    add({.kind = Kind::kSuspended,
         .time = {slow.suspended_ns},
         .typical_time = {typical_.mean(typical.suspended_ns)}});
    add({.kind = Kind::kMissing, .time = {slow.missing_ns}});
    if (slow_.root() == kNone) return;
    for (const auto& [kind, state] :
         {std::pair(Kind::kPreempted, CpuState::kPreempted), {Kind::kInterrupted, CpuState::kInterrupted}}) {
      add({.kind = kind,
           .inside = slow_.path_to_most(state),
           .time = {slow.off_cpu[state]},
           .typical_time = {typical_.mean(typical.off_cpu[state])}});
    }
    compare(slow_.root(), typical_.root());
  }

  Explanation result() && {
    std::ranges::sort(causes_, std::greater(), [](const Cause& cause) { return cause.extra().ns; });
    if (causes_.size() > kMostCauses) causes_.resize(kMostCauses);
    return {{typical_.duration_ns(), typical_.total(typical_.root()).estimated}, std::move(causes_)};
  }

 private:
  void add(Cause cause) {
    if (cause.extra().ns >= least_ns_) causes_.push_back(std::move(cause));
  }

  static bool is_due_to_count(const Cause& cause) {
    if (cause.typical_calls == 0) return false;
    const double count_ratio = static_cast<double>(cause.calls) / cause.typical_calls;
    const double time_ratio =
        static_cast<double>(cause.time.ns) / static_cast<double>(std::max<int64_t>(cause.typical_time.ns, 1));
    return count_ratio >= 1.25 && count_ratio >= time_ratio / count_ratio;
  }

  void compare(uint32_t node, uint32_t peer) {
    Cause whole{.path = path_,
                .time = slow_.total(node),
                .typical_time = typical_.total(peer),
                .calls = static_cast<uint64_t>(slow_.calls(node)),
                .typical_calls = typical_.calls(peer),
                .blocked_ns = slow_.total_blocked_ns(node)};
    if (whole.extra().ns < least_ns_) return;
    if (peer == kNone && !path_.empty()) {
      whole.kind = typical_.root() == kNone ? Kind::kCallee : Kind::kNew;
    } else if (is_due_to_count(whole)) {
      whole.kind = Kind::kMoreFrequent;
    } else if (path_.size() >= kLongestPath || (slow_.children(node).empty() && !path_.empty()) ||
               !compare_parts(node, peer, whole)) {
      whole.kind = Kind::kSlower;
    } else {
      return;
    }
    whole.inside = slow_.heaviest_path(node);
    add(std::move(whole));
  }

  // Adds the causes inside a node, unless they leave most of a callee's extra time unexplained.
  bool compare_parts(uint32_t node, uint32_t peer, const Cause& whole) {
    const size_t first = causes_.size();
    Cause own = whole;
    own.time = slow_.self(node);
    own.blocked_ns = slow_.self_blocked_ns(node);
    own.typical_time = typical_.self(peer);
    add(std::move(own));
    for (const uint32_t child : slow_.children(node)) {
      path_.push_back(slow_.function(child));
      compare(child, typical_.child(peer, path_.back()));
      path_.pop_back();
    }
    int64_t explained_ns = 0;
    for (size_t index = first; index < causes_.size(); ++index) explained_ns += causes_[index].extra().ns;
    if (path_.empty() || explained_ns >= whole.extra().ns / 2) return true;
    causes_.resize(first);
    return false;
  }

  Tree slow_;
  Tree typical_;
  int64_t least_ns_;
  std::vector<FunctionId> path_;
  std::vector<Cause> causes_;
};

}  // namespace

Explanation find_causes(const CallProfile& slow, const CallProfile& typical) {
  return Comparison(slow, typical).result();
}

}  // namespace calltape
