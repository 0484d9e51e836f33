#include "tools/analysis/replay_sequencer.h"

#include <utility>

namespace calltape {
namespace {

constexpr size_t kWriteBytes = size_t{64} * 1024;

}  // namespace

struct ReplaySequencer::Lane {
  size_t position = 0;
  std::string text;
  std::unique_ptr<ThreadPrinter> printer;
  std::unique_ptr<ReplayFolder> folder;  // Null once the thread has ended.
  size_t counted_bytes = 0;              // Its part of held_bytes_.
  bool written = false;
};

ReplaySequencer::ReplaySequencer(std::vector<ThreadId> threads, SequencerOptions options)
    : threads_(std::move(threads)),
      options_(std::move(options)),
      positions_(threads_.empty() ? 0 : threads_.back() + 1, kNone),
      lanes_(threads_.size()) {
  for (uint32_t position = 0; position < threads_.size(); ++position)
    positions_[threads_[position]] = position;
}

ReplaySequencer::~ReplaySequencer() = default;

void ReplaySequencer::run(const Read& read) {
  do {
    limit_ = threads_.size();
    read(*this);
    while (turn_ < limit_) thread_ended(threads_[turn_]);
  } while (turn_ < threads_.size());
}

ReplaySequencer::Lane* ReplaySequencer::lane_of(ThreadId thread) {
  const size_t position = thread < positions_.size() ? positions_[thread] : kNone;
  if (position < turn_ || position >= limit_) return nullptr;
  std::unique_ptr<Lane>& lane = lanes_[position];
  if (lane) return lane.get();
  lane = std::make_unique<Lane>();
  lane->position = position;
  lane->folder = std::make_unique<ReplayFolder>(
      options_.folding, options_.schedule != nullptr ? options_.schedule->changes_of(thread) : CpuChanges(),
      [this, thread, &lane = *lane](const ReplayLine& line, size_t depth) {
        if (!lane.printer) lane.printer = options_.make_printer(thread, lane.text);
        lane.printer->print(line, depth);
        if (lane.position == turn_ && lane.text.size() >= kWriteBytes) write_out(lane);
      });
  return lane.get();
}

template <typename Step>
void ReplaySequencer::advance(ThreadId thread, Step step) {
  Lane* lane = lane_of(thread);
  if (lane == nullptr || !lane->folder) return;
  step(*lane->folder);
  if (lane->position != turn_) settle(*lane);
}

void ReplaySequencer::open(const Call& call) {
  advance(call.thread, [&](ReplayFolder& folder) { folder.open(call); });
}

void ReplaySequencer::close(const Call& call) {
  advance(call.thread, [&](ReplayFolder& folder) { folder.close(call); });
}

void ReplaySequencer::waited(ThreadId thread, int64_t time_ns, int64_t duration_ns) {
  advance(thread, [&](ReplayFolder& folder) { folder.waited(time_ns, duration_ns); });
}

void ReplaySequencer::gap(ThreadId thread, int64_t time_ns, uint64_t lost_events) {
  advance(thread, [&](ReplayFolder& folder) { folder.gap(time_ns, lost_events); });
}

void ReplaySequencer::paused(ThreadId thread, int64_t from_ns, int64_t to_ns) {
  advance(thread, [&](ReplayFolder& folder) { folder.paused(from_ns, to_ns); });
}

void ReplaySequencer::mark(ThreadId thread, int64_t time_ns, std::string_view text) {
  advance(thread, [&](ReplayFolder& folder) { folder.note(time_ns, text, std::nullopt); });
}

void ReplaySequencer::counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) {
  advance(thread, [&](ReplayFolder& folder) { folder.note(time_ns, name, value); });
}

void ReplaySequencer::thread_ended(ThreadId thread) {
  Lane* lane = lane_of(thread);
  if (lane == nullptr || !lane->folder) return;
  lane->folder->finish();
  if (lane->printer) lane->printer->finish();
  lane->folder.reset();
  lane->printer.reset();
  if (lane->position != turn_) {
    settle(*lane);
    return;
  }
  for (; turn_ < limit_ && lanes_[turn_]; lanes_[turn_++].reset()) {
    Lane& next = *lanes_[turn_];
    held_bytes_ -= std::exchange(next.counted_bytes, 0);
    write_out(next);
    next.text.shrink_to_fit();
    if (next.folder) break;
  }
}

// Counts what a waiting lane holds, and puts off lanes until all fits. May destroy `lane`.
void ReplaySequencer::settle(Lane& lane) {
  const size_t bytes = lane.text.capacity() + (lane.folder ? lane.folder->held_bytes() : 0);
  held_bytes_ += bytes - std::exchange(lane.counted_bytes, bytes);
  while (held_bytes_ > options_.most_held_bytes) {
    const std::unique_ptr<Lane> put_off = std::move(lanes_[--limit_]);
    if (put_off) held_bytes_ -= put_off->counted_bytes;
  }
}

void ReplaySequencer::write_out(Lane& lane) {
  if (lane.text.empty()) return;
  if (!std::exchange(lane.written, true) && std::exchange(any_written_, true))
    options_.write(options_.separator);
  options_.write(lane.text);
  lane.text.clear();
}

}  // namespace calltape
