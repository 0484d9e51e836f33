#include "tools/analysis/call_sequence.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <utility>

namespace calltape {
namespace {

constexpr size_t kMostPartings = 8;
constexpr uint64_t kLongestKeptStretch = 1 << 16;

// Steps of a pair of threads, among which the first that differs lies.
struct Stretch {
  std::array<ThreadId, 2> threads = {};
  uint64_t from = 0;
  uint64_t length = 0;
  int64_t time_ns = 0;  // No later than its start, in the second run.

  // The prints are those of the steps from `from` on.
  void narrow(const SequencePrint& before, const SequencePrint& after) {
    length = std::max(before.stride, after.stride);
    for (uint64_t end = length; end <= std::min(before.steps, after.steps); end += length) {
      const SequencePrint::Checkpoint& checkpoint = after.checkpoints[end / after.stride - 1];
      if (before.checkpoints[end / before.stride - 1].hash != checkpoint.hash) break;
      from += length;
      time_ns = checkpoint.time_ns;
    }
  }
};

struct Step {
  FunctionKey function = kNone;
  uint32_t depth = 0;
  int64_t time_ns = 0;
  bool is_call = false;
};

// Where a thread is after some steps.
struct Position {
  void advance(const Step& step) {
    stack.resize(step.depth);
    stack.push_back(step.function);
    calls += static_cast<uint64_t>(step.is_call);
    time_ns = step.time_ns;
  }

  std::vector<FunctionKey> stack;
  uint64_t calls = 0;
  int64_t time_ns = 0;
};

struct Excerpt {
  uint64_t from = 0;
  uint64_t end = 0;
  uint64_t seen = 0;
  Position start;
  SequencePrint print;
  std::vector<Step> steps;  // If the stretch is short enough.
};

class ExcerptReader final : public CallSink {
 public:
  // One excerpt for each stretch. Stops reading as soon as it has them all.
  static std::vector<Excerpt> read(const SequenceSource& source, const std::vector<Stretch>& stretches,
                                   size_t side) {
    std::vector<Excerpt> excerpts(stretches.size());
    ExcerptReader reader(source);
    for (size_t index = 0; index < stretches.size(); ++index) {
      const Stretch& stretch = stretches[index];
      excerpts[index].from = stretch.from;
      excerpts[index].end =
          std::min(stretch.from + stretch.length, source.prints[stretch.threads[side]].steps);
      reader.by_thread_[stretch.threads[side]] = &excerpts[index];
    }
    reader.unfinished_ = excerpts.size();
    try {
      source.read(reader);
    } catch (const Finished&) {
      return excerpts;
    }
    throw std::runtime_error("a tape changed while it was read");
  }

  void open(const Call& call) override {
    Excerpt* excerpt = by_thread_[call.thread];
    if (excerpt == nullptr) return;
    const Step step{keys_[call.function], call.depth, call.opened_ns, call.is_new()};
    if (excerpt->seen < excerpt->from) {
      excerpt->start.advance(step);
    } else {
      excerpt->print.add(step.function, call);
      if (excerpt->end - excerpt->from <= kLongestKeptStretch) excerpt->steps.push_back(step);
    }
    if (++excerpt->seen < excerpt->end) return;
    by_thread_[call.thread] = nullptr;
    if (--unfinished_ == 0) throw Finished();
  }
  void close(const Call& /*call*/) override {}
  void leaf(const Call& call) override { open(call); }

 private:
  struct Finished {};

  explicit ExcerptReader(const SequenceSource& source)
      : keys_(source.keys), by_thread_(source.prints.size()) {}

  std::span<const FunctionKey> keys_;
  std::vector<Excerpt*> by_thread_;
  size_t unfinished_ = 0;
};

Parting parting_in(const Stretch& stretch, const Excerpt& before, const Excerpt& after,
                   uint64_t whole_steps) {
  const auto [left, right] = std::ranges::mismatch(
      before.steps, after.steps,
      [](const Step& a, const Step& b) { return a.function == b.function && a.depth == b.depth; });
  const auto common = static_cast<size_t>(left - before.steps.begin());
  const auto depth_of = [&](const Excerpt& excerpt) {
    return common < excerpt.steps.size() ? excerpt.steps[common].depth : 0;
  };
  const uint32_t depth = std::max(depth_of(before), depth_of(after));
  Parting parting;
  parting.at_gap = stretch.from + common >= whole_steps;
  const auto side_of = [&](const Excerpt& excerpt, ThreadId thread) -> Parting::Side {
    Position position = excerpt.start;
    for (const Step& step : std::span(excerpt.steps).first(common)) position.advance(step);
    parting.common_calls = position.calls;
    parting.stack = std::move(position.stack);
    parting.stack.resize(depth);
    if (common == excerpt.steps.size()) return {thread, kNone, false, position.time_ns};
    const Step& next = excerpt.steps[common];
    return {thread, next.function, next.depth < depth, next.time_ns};
  };
  parting.before = side_of(before, stretch.threads[0]);
  parting.after = side_of(after, stretch.threads[1]);
  return parting;
}

// Threads that have calls, in the order of their creation as far as ids and times tell it.
std::vector<ThreadId> threads_in_order(const SequenceSource& source) {
  std::vector<ThreadId> threads;
  std::vector<int64_t> process_begin_ns(source.catalog.processes.size(), INT64_MAX);
  for (ThreadId id = 0; id < source.prints.size(); ++id) {
    if (source.prints[id].steps == 0) continue;
    threads.push_back(id);
    int64_t& begin_ns = process_begin_ns[source.catalog.threads[id].process];
    begin_ns = std::min(begin_ns, source.prints[id].begin_ns);
  }
  std::ranges::sort(threads, {}, [&](ThreadId id) {
    const Thread& thread = source.catalog.threads[id];
    return std::tuple(process_begin_ns[thread.process], thread.process, thread.tid, id);
  });
  return threads;
}

// Moves threads with the same trait out of the two lists. A thread without one stays.
template <typename TraitOf>
std::vector<std::array<ThreadId, 2>> pair_by(const SequenceSource& before, const SequenceSource& after,
                                             SequenceDiff& diff, TraitOf trait_of) {
  absl::flat_hash_map<typename decltype(trait_of(before, 0))::value_type, std::deque<ThreadId*>> waiting;
  for (ThreadId& id : diff.only_before) {
    if (const auto trait = trait_of(before, id)) waiting[*trait].push_back(&id);
  }
  std::vector<std::array<ThreadId, 2>> pairs;
  for (ThreadId& id : diff.only_after) {
    const auto trait = trait_of(after, id);
    const auto peers = trait ? waiting.find(*trait) : waiting.end();
    if (peers == waiting.end() || peers->second.empty()) continue;
    pairs.push_back({std::exchange(*peers->second.front(), kNone), std::exchange(id, kNone)});
    peers->second.pop_front();
  }
  std::erase(diff.only_before, kNone);
  std::erase(diff.only_after, kNone);
  return pairs;
}

std::vector<Stretch> pair_threads(const SequenceSource& before, const SequenceSource& after,
                                  SequenceDiff& diff) {
  using Trait = std::optional<std::pair<uint64_t, std::string_view>>;
  diff.only_before = threads_in_order(before);
  diff.only_after = threads_in_order(after);
  diff.equal_threads = pair_by(before, after, diff, [](const SequenceSource& run, ThreadId id) {
                         return Trait({run.prints[id].hash, {}});
                       }).size();
  std::vector<Stretch> stretches;
  for (const auto trait_of : {
           +[](const SequenceSource& run, ThreadId id) {
             return Trait({run.prints[id].entry, run.catalog.threads[id].name});
           },
           +[](const SequenceSource& run, ThreadId id) { return Trait({run.prints[id].entry, {}}); },
           +[](const SequenceSource& run, ThreadId id) {
             const Thread& thread = run.catalog.threads[id];
             return thread.tid == run.catalog.processes[thread.process].pid ? Trait({0, {}}) : std::nullopt;
           },
       }) {
    for (const std::array<ThreadId, 2>& threads : pair_by(before, after, diff, trait_of)) {
      stretches.push_back({.threads = threads, .time_ns = after.prints[threads[1]].begin_ns});
      stretches.back().narrow(before.prints[threads[0]], after.prints[threads[1]]);
    }
  }
  return stretches;
}

}  // namespace

[[gnu::noinline]] void SequencePrint::add_checkpoint(FunctionKey function, const Call& call) {
  if (steps == 1) {
    entry = function;
    begin_ns = call.opened_ns;
  } else {
    checkpoints.push_back({hash, call.opened_ns});
  }
  if (checkpoints.size() == kMostCheckpoints) {
    for (size_t index = 0; index < kMostCheckpoints / 2; ++index)
      checkpoints[index] = checkpoints[2 * index + 1];
    checkpoints.resize(kMostCheckpoints / 2);
    stride *= 2;
  }
  next_checkpoint_ = (checkpoints.size() + 1) * stride;
}

SequenceDiff compare_sequences(const SequenceSource& before, const SequenceSource& after) {
  SequenceDiff diff;
  std::vector<Stretch> stretches = pair_threads(before, after, diff);
  diff.differing_threads = stretches.size();
  std::ranges::sort(stretches, {}, [](const Stretch& one) { return std::pair(one.time_ns, one.threads[1]); });
  if (stretches.size() > kMostPartings) stretches.resize(kMostPartings);
  while (!stretches.empty()) {
    auto reading_right =
        std::async(std::launch::async, [&] { return ExcerptReader::read(after, stretches, 1); });
    const std::vector<Excerpt> left = ExcerptReader::read(before, stretches, 0);
    const std::vector<Excerpt> right = reading_right.get();
    std::vector<Stretch> too_long;
    for (size_t index = 0; index < stretches.size(); ++index) {
      Stretch& stretch = stretches[index];
      if (stretch.length > kLongestKeptStretch) {
        stretch.narrow(left[index].print, right[index].print);
        too_long.push_back(stretch);
        continue;
      }
      const uint64_t whole_steps = std::min(before.prints[stretch.threads[0]].steps_before_gap,
                                            after.prints[stretch.threads[1]].steps_before_gap);
      diff.partings.push_back(parting_in(stretch, left[index], right[index], whole_steps));
    }
    stretches = std::move(too_long);
  }
  std::ranges::sort(diff.partings, {}, [](const Parting& parting) { return parting.after.time_ns; });
  return diff;
}

bool have_equal_sequences(std::span<const SequencePrint> one, std::span<const SequencePrint> other) {
  const auto hashes_of = [](std::span<const SequencePrint> prints) {
    std::vector<uint64_t> hashes;
    for (const SequencePrint& print : prints) {
      if (print.steps > 0) hashes.push_back(print.hash);
    }
    std::ranges::sort(hashes);
    return hashes;
  };
  return hashes_of(one) == hashes_of(other);
}

}  // namespace calltape
