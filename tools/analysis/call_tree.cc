#include "tools/analysis/call_tree.h"

#include <fmt/core.h>

#include <utility>

#include "tools/text/quantities.h"

namespace calltape {
namespace {

uint64_t key_of(uint32_t node, FunctionId function) { return uint64_t{node} << 32U | function; }

// Sums wrap around rather than overflow, since a damaged tape may hold any time.
void add_time(int64_t& sum_ns, int64_t more_ns) { __builtin_add_overflow(sum_ns, more_ns, &sum_ns); }

void add_up_totals(std::vector<CallTreeNode>& nodes) {
  for (size_t node = nodes.size() - 1; node != CallTree::kRoot; --node) {
    add_time(nodes[node].total_ns, nodes[node].self_ns);
    add_time(nodes[nodes[node].parent].total_ns, nodes[node].total_ns);
  }
}

}  // namespace

CallTree::CallTree(const Catalog& catalog, CallTreeLimits limits, bool takes_samples)
    : limits_(limits),
      stacks_(catalog),
      nodes_(1),
      depths_(1),
      cache_(size_t{1} << kCacheBits),
      seen_(catalog.functions.size()),
      takes_samples_(takes_samples) {}

inline uint32_t CallTree::step(uint32_t from, FunctionId function) {
  CachedStep& cached = cache_[(from * 0x9e3779b1U + function * 0x85ebca6bU) >> (32 - kCacheBits)];
  const uint64_t key = key_of(from, function);
  if (cached.key != key) [[unlikely]] {
    cached = {key, find_step(from, function)};
  }
  return cached.node;
}

inline void CallTree::add(uint32_t node, const Call& call) {
  CallTreeNode& sums = nodes_[node];
  sums.calls += static_cast<uint64_t>(call.is_new());
  add_time(sums.self_ns, call.self_ns);
  add_time(sums.estimated_ns, (call.end_ns - call.opened_ns) * static_cast<int64_t>(call.estimated));
}

void CallTree::open(const Call& call) {
  std::vector<uint32_t>& stack = stacks_.select(call.thread);
  const uint32_t around = stack.empty() ? kRoot : stack.back();
  stack.push_back(call.start == Call::Start::kCalled ? step(around, call.function)
                                                     : node_of_unusual(around, call));
}

void CallTree::close(const Call& call) {
  std::vector<uint32_t>& stack = stacks_.select(call.thread);
  add(stack.back(), call);
  if (!call.is_over()) [[unlikely]] {
    suspended_[call.serial] = stack.back();
  }
  stack.pop_back();
}

void CallTree::leaf(const Call& call) {
  const std::vector<uint32_t>& stack = stacks_.select(call.thread);
  add(step(stack.empty() ? kRoot : stack.back(), call.function), call);
}

void CallTree::abandon(const Call& call) { suspended_.erase(call.serial); }

void CallTree::sample(const CpuSample& sample) {
  if (!cpu_.add(sample)) return;
  uint32_t node = kRoot;
  for (const CpuSample::Frame& frame : sample.frames) node = step(node, frame.function);
  nodes_[node].cpu_ns += sample.cpu_ns;
}

void CallTree::thread_ended(ThreadId thread) { stacks_.forget(thread); }

uint32_t CallTree::node_of_unusual(uint32_t around, const Call& call) {
  if (call.start == Call::Start::kResumed) {
    if (const auto earlier = suspended_.extract(call.serial)) return earlier.mapped();
  } else if (call.start == Call::Start::kTailCalled && around != kRoot && call.caller != kNone &&
             call.caller != nodes_[around].function) {
    return step(caller_in_lap(around, call.caller), call.function);
  }
  return step(around, call.function);
}

// The first lap of a cycle of tail calls stays open, so it holds the caller, unless a filter took that away.
uint32_t CallTree::caller_in_lap(uint32_t around, FunctionId caller) {
  const auto [entry, added] = lap_callers_.try_emplace(key_of(around, caller), around);
  if (added) {
    while (entry->second != kRoot && nodes_[entry->second].function != caller)
      entry->second = nodes_[entry->second].parent;
    if (entry->second == kRoot) entry->second = step(around, caller);
  }
  return entry->second;
}

uint32_t CallTree::find_step(uint32_t from, FunctionId function) {
  if (const auto known = steps_.find(key_of(from, function)); known != steps_.end()) return known->second;
  if (steps_.size() >= limits_.cut_paths) return cut_path(nodes_[from].function, function);
  if (depths_[from] >= limits_.fold_depth || steps_.size() >= limits_.fold_paths) {
    if (const uint32_t earlier = earlier_lap(from, function); earlier != kRoot) {
      folded_ = true;
      return steps_[key_of(from, function)] = earlier;
    }
  }
  if (depths_[from] >= limits_.cut_depth) return cut_path(nodes_[from].function, function);
  return child(from, function);
}

// A node on the path to `from` that has this function and the same caller, and whose own path lacks no
// function of the longer one. The root if there is none.
uint32_t CallTree::earlier_lap(uint32_t from, FunctionId function) {
  const FunctionId caller = nodes_[from].function;
  uint32_t lap = from;
  while (lap != kRoot && (nodes_[lap].function != function || nodes_[nodes_[lap].parent].function != caller))
    lap = nodes_[lap].parent;
  if (lap == kRoot) return kRoot;
  ++search_;
  for (uint32_t node = lap; nodes_[node].function != kNone; node = nodes_[node].parent)
    seen_[nodes_[node].function] = search_;
  for (uint32_t node = from; node != lap; node = nodes_[node].parent) {
    if (seen_[nodes_[node].function] != search_) return kRoot;
  }
  return lap;
}

uint32_t CallTree::cut_path(FunctionId caller, FunctionId function) {
  if (caller == kNone) return child(kRoot, function);
  cut_ = true;
  return child(child(child(kRoot, kNone), caller), function);
}

uint32_t CallTree::child(uint32_t parent, FunctionId function) {
  const auto [entry, added] = steps_.try_emplace(key_of(parent, function), nodes_.size());
  if (added) {
    nodes_.push_back({.function = function, .parent = parent});
    depths_.push_back(depths_[parent] + 1);
  }
  return entry->second;
}

std::vector<CallTreeNode> CallTree::finish() {
  add_up_totals(nodes_);
  steps_ = {};
  return std::move(nodes_);
}

std::vector<std::string> CallTree::notes() const {
  std::vector<std::string> sentences;
  if (folded_) {
    sentences.emplace_back(
        "Deep or varied recursion is folded into shorter stacks. That changes no function's calls or times.");
  }
  if (cut_) {
    sentences.push_back(fmt::format(
        "Beyond {} call paths or {} levels, only the last two functions of a path are kept, under '{}'. "
        "Total times are too low there. --depth, --function or --no-library leaves fewer paths.",
        format_count(limits_.cut_paths), format_count(limits_.cut_depth), kCutPathsName));
  }
  return sentences;
}

std::vector<CallTreeNode> weighed_by_cpu(std::vector<CallTreeNode> nodes) {
  for (CallTreeNode& node : nodes) {
    node.self_ns = node.cpu_ns;
    node.total_ns = node.estimated_ns = 0;
  }
  add_up_totals(nodes);
  return nodes;
}

}  // namespace calltape
