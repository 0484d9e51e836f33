#include "tools/analysis/replay_sequencer.h"

#include <algorithm>
#include <utility>

namespace calltape {

struct ReplaySequencer::Lane {
  size_t position = 0;
  ByteBuffer text;
  std::unique_ptr<ThreadPrinter> printer;
  std::unique_ptr<ReplayFolder> folder;  // Null once the thread has ended.
  size_t counted_bytes = 0;              // Its part of held_bytes_.
  bool written = false;
};

ReplaySequencer::ReplaySequencer(std::vector<ThreadId> threads, SequencerOptions options)
    : threads_(std::move(threads)),
      options_(std::move(options)),
      positions_(threads_.empty() ? 0 : threads_.back() + 1, kNone),
      lanes_(threads_.size()),
      bytes_when_put_off_(threads_.size()) {
  for (uint32_t position = 0; position < threads_.size(); ++position)
    positions_[threads_[position]] = position;
}

ReplaySequencer::~ReplaySequencer() = default;

void ReplaySequencer::run(const Read& read) {
  do {
    set_limit();
    read(*this);
    while (turn_ < limit_) thread_ended(threads_[turn_]);
  } while (turn_ < threads_.size());
  writer_.wait();
}

// A thread that was put off has at least as much text as it had then. To make that again would be in vain,
// unless there is room for much more.
void ReplaySequencer::set_limit() {
  size_t bytes = 0;
  for (limit_ = std::min(turn_ + 1, threads_.size()); limit_ < threads_.size(); ++limit_) {
    bytes += bytes_when_put_off_[limit_];
    if (bytes > options_.most_held_bytes / 4) break;
  }
}

inline ReplaySequencer::Lane* ReplaySequencer::lane_of(ThreadId thread) {
  if (!wants(thread)) return nullptr;
  const size_t position = positions_[thread];
  if (!lanes_[position]) add_lane(thread, position);
  return lanes_[position].get();
}

[[gnu::noinline]] void ReplaySequencer::add_lane(ThreadId thread, size_t position) {
  Lane& lane = *(lanes_[position] = std::make_unique<Lane>());
  lane.position = position;
  lane.folder = std::make_unique<ReplayFolder>(
      options_.folding, options_.schedule != nullptr ? options_.schedule->changes_of(thread) : CpuChanges(),
      [this, thread, &lane](const ReplayLine& line, size_t depth) {
        if (!lane.printer || (lane.text.size() >= BackgroundWriter::kBlockBytes && lane.position == turn_))
            [[unlikely]]
          prepare_to_print(thread, lane);
        lane.printer->print(line, depth);
      });
}

[[gnu::noinline]] void ReplaySequencer::prepare_to_print(ThreadId thread, Lane& lane) {
  if (!lane.printer) {
    lane.printer = options_.make_printer(thread, lane.text);
    return;
  }
  separate(lane);
  writer_.write(lane.text, std::ref(options_.write));
}

template <typename Step>
void ReplaySequencer::advance(ThreadId thread, Step step) {
  thread == streaming_thread_ ? step(*streaming_folder_) : find_and_advance(thread, step);
}

template <typename Step>
[[gnu::noinline]] void ReplaySequencer::find_and_advance(ThreadId thread, Step step) {
  Lane* lane = lane_of(thread);
  if (lane == nullptr || !lane->folder) return;
  step(*lane->folder);
  if (lane->position != turn_) {
    settle(*lane);
  } else {
    streaming_thread_ = thread;
    streaming_folder_ = lane->folder.get();
  }
}

void ReplaySequencer::open(const Call& call) {
  advance(call.thread, [&](ReplayFolder& folder) { folder.open(call); });
}

void ReplaySequencer::close(const Call& call) {
  advance(call.thread, [&](ReplayFolder& folder) { folder.close(call); });
}

void ReplaySequencer::leaf(const Call& call) {
  advance(call.thread, [&](ReplayFolder& folder) { folder.leaf(call); });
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
  streaming_thread_ = kNone;
  for (; turn_ < limit_ && lanes_[turn_]; lanes_[turn_++].reset()) {
    Lane& next = *lanes_[turn_];
    held_bytes_ -= std::exchange(next.counted_bytes, 0);
    write_out(next);
    ByteBuffer().swap(next.text);
    if (next.folder) break;
  }
}

// Counts what a waiting lane holds, and puts off lanes until all fits. May destroy `lane`.
void ReplaySequencer::settle(Lane& lane) {
  const size_t bytes = lane.text.capacity() + (lane.folder ? lane.folder->held_bytes() : 0);
  held_bytes_ += bytes - std::exchange(lane.counted_bytes, bytes);
  while (held_bytes_ > options_.most_held_bytes) {
    const std::unique_ptr<Lane> put_off = std::move(lanes_[--limit_]);
    if (!put_off) continue;
    held_bytes_ -= put_off->counted_bytes;
    bytes_when_put_off_[limit_] = put_off->counted_bytes;
  }
}

// Comes before each write of a lane's text.
void ReplaySequencer::separate(Lane& lane) {
  writer_.wait();
  if (!std::exchange(lane.written, true) && std::exchange(any_written_, true))
    options_.write(options_.separator);
}

void ReplaySequencer::write_out(Lane& lane) {
  if (lane.text.size() == 0) return;
  separate(lane);
  options_.write(lane.text.bytes());
}

}  // namespace calltape
