#include "tools/analysis/call_graph.h"

#include <utility>

namespace calltape {

CallGraph::CallGraph(const Catalog& catalog)
    : function_count_(catalog.functions.size()),
      open_calls_(catalog),
      edges_(1),
      cache_(size_t{1} << kCacheBits) {}

// open() and close() leave all that is rare to functions of their own, and so need to save no registers.
void CallGraph::open(const Call& call) {
  if (!open_calls_.is_current(call.thread)) [[unlikely]] {
    switch_and_open(call);
    return;
  }
  ++open_calls_.current()[call.function];
}

[[gnu::noinline]] void CallGraph::switch_and_open(const Call& call) {
  FunctionTable<uint32_t>& open_calls = open_calls_.select(call.thread);
  if (!open_calls.is_allocated()) open_calls = FunctionTable<uint32_t>(function_count_);
  open(call);
}

inline uint32_t& CallGraph::cached_edge(const Call& call) {
  const uint32_t hash = call.caller * 0x9e3779b1U + call.function * 0x85ebca6bU + call.site * 0xc2b2ae35U;
  return cache_[hash >> (32 - kCacheBits)];
}

inline bool CallGraph::is_ready(const Edge& edge, const Call& call) const {
  return edge.callee == call.function && edge.caller == call.caller && edge.site == call.site &&
         open_calls_.is_current(call.thread);
}

void CallGraph::leaf(const Call& call) {
  Edge& edge = edges_[cached_edge(call)];
  if (!is_ready(edge, call)) [[unlikely]] {
    CallSink::leaf(call);
    return;
  }
  if (open_calls_.current()[call.function] == 0) edge.time.add(MeasuredTime{call.self_ns, call.estimated});
  ++edge.calls;
}

void CallGraph::close(const Call& call) {
  Edge& edge = edges_[cached_edge(call)];
  if (!is_ready(edge, call)) [[unlikely]] {
    prepare_and_close(call);
    return;
  }
  if (--open_calls_.current()[call.function] == 0)
    edge.time.add(MeasuredTime{call.end_ns - call.opened_ns, call.estimated});
  edge.calls += static_cast<uint64_t>(call.is_new());
}

[[gnu::noinline]] void CallGraph::prepare_and_close(const Call& call) {
  open_calls_.select(call.thread);
  const auto [entry, added] =
      index_.try_emplace({call.caller, call.function, call.site}, static_cast<uint32_t>(edges_.size()));
  if (added) edges_.push_back({call.caller, call.function, call.site, 0, {}});
  cached_edge(call) = entry->second;
  close(call);
}

void CallGraph::thread_ended(ThreadId thread) { open_calls_.forget(thread); }

std::vector<Edge> CallGraph::finish() {
  index_.clear();
  edges_.erase(edges_.begin());
  return std::move(edges_);
}

}  // namespace calltape
