#include "tools/analysis/call_graph.h"

#include <utility>

namespace calltape {

CallGraph::CallGraph(const Catalog& catalog)
    : open_calls_(catalog.threads.size()), edges_(1), cache_(size_t{1} << kCacheBits) {}

void CallGraph::open(const Call& call) { ++open_calls_[call.thread][call.function]; }

void CallGraph::close(const Call& call) {
  const uint32_t hash = call.caller * 0x9e3779b1U + call.function * 0x85ebca6bU + call.site * 0xc2b2ae35U;
  uint32_t& cached = cache_[hash >> (32 - kCacheBits)];
  if (const Edge& guess = edges_[cached];
      guess.callee != call.function || guess.caller != call.caller || guess.site != call.site) [[unlikely]] {
    cached = find_or_add(call);
  }
  Edge& edge = edges_[cached];
  edge.calls += static_cast<uint64_t>(call.is_new());
  if (--open_calls_[call.thread][call.function] == 0) {
    edge.time.add(MeasuredTime{call.end_ns - call.opened_ns, call.estimated});
  }
}

[[gnu::noinline]] uint32_t CallGraph::find_or_add(const Call& call) {
  const auto [entry, added] =
      index_.try_emplace({call.caller, call.function, call.site}, static_cast<uint32_t>(edges_.size()));
  if (added) edges_.push_back({call.caller, call.function, call.site, 0, {}});
  return entry->second;
}

void CallGraph::thread_ended(ThreadId thread) { open_calls_[thread] = {}; }

std::vector<Edge> CallGraph::finish() {
  index_.clear();
  edges_.erase(edges_.begin());
  return std::move(edges_);
}

}  // namespace calltape
