#include "tools/record/slow/keep_slow.h"

#include <algorithm>
#include <ranges>

#include "runtime/port/linux/system.h"
#include "tools/record/keep/keep_newest.h"
#include "tools/record/tell_user.h"
#include "tools/text/quantities.h"

namespace calltape {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kSnapshotBytes = 1 << 20;
// The histories of all living threads may hold this many times what is kept for one call.
constexpr uint64_t kHistoryInCalls = 4;

// Saving takes no more than about a tenth of the time.
constexpr int kPauseInSaves = 9;
constexpr auto kLeastSavePause = 50ms;
constexpr auto kLongestSavePause = 5s;
// For when nothing has changed but the number of calls that were slow and not among the worst.
constexpr auto kCountSaveInterval = 10s;

// Until when a thread that has had no event since `latest_ticks` is known to have stayed where it was.
uint64_t known_until(uint64_t ticks, uint64_t latest_ticks, uint64_t off_since) {
  const uint64_t off_ticks = off_since & runtime::kTickMask;
  return off_ticks >= latest_ticks && off_ticks != 0 ? std::min(ticks, off_ticks) : ticks;
}

}  // namespace

KeepSlow::KeepSlow(const RecordOptions& options, const runtime::ClockReading& start, TapeWriter& writer)
    : options_(options),
      writer_(writer),
      start_(start),
      newest_bytes_(options.ring_bytes != 0 ? options.ring_bytes : kSnapshotBytes),
      watchlist_(options.slow),
      history_(proto::Process::SLOW_CALLS, start,
               std::max(options.slow_bytes, ended_bytes_for_ring(newest_bytes_))),
      limit_ticks_(options.slow.size(), UINT64_MAX),
      doubtful_calls_(options.slow.size()),
      path_(writer.real_path()) {
  worst_.reserve(options.slow.size());
  for (const SlowRule& rule : options.slow) worst_.emplace_back(rule, options.worst, options.slow_bytes);
}

// Once, since whether a call has been counted follows from its duration. A millisecond is precise to 0.01%.
void KeepSlow::measure_ticks() {
  constexpr uint64_t kLeastNs = 1'000'000;
  runtime::ClockReading now = runtime::read_clocks();
  while (now.monotonic_ns - start_.monotonic_ns < kLeastNs) now = runtime::read_clocks();
  ns_per_tick_ = static_cast<double>(now.monotonic_ns - start_.monotonic_ns) /
                 static_cast<double>(now.ticks - start_.ticks);
  std::ranges::transform(options_.slow, limit_ticks_.begin(), [this](const SlowRule& rule) {
    return static_cast<uint64_t>(std::min(static_cast<double>(rule.limit_ns) / ns_per_tick_, 1e19));
  });
}

void KeepSlow::add_packet(proto::Packet packet) {
  if (packet.has_process()) {
    if (limit_ticks_.front() == UINT64_MAX) measure_ticks();
    processes_[packet.process().id()];
  }
  if (packet.has_image()) watchlist_.add_image(packet.image());
  const uint64_t id = packet.load().process() | packet.ending().process() | packet.switched_off().process();
  if (const auto entry = processes_.find(id); entry != processes_.end()) {
    TimedProcess& process = entry->second;
    if (packet.has_ending()) process.end_ticks = packet.ending().ticks();
    if (packet.has_switched_off()) process.off_since = packet.switched_off().ticks();
    if (packet.has_load()) {
      process.loads[packet.load().base()] = packet.load().image();
      process.table = nullptr;
      unsaved_ |= save_began_ == Clock::time_point();  // The first tape says that no call has been slow yet.
    }
  }
  history_.add_packet(std::move(packet));
}

void KeepSlow::add_chunk(const ChunkView& chunk) {
  const auto [held, piece] = history_.add_chunk(chunk);
  if (held->ended) return;
  TimedProcess& process = processes_[chunk.process];
  TimedThread& thread = process.threads[chunk.header.thread];
  thread.held = held;
  timed_thread_ = &thread.held;
  if (piece != nullptr) {
    if (process.table == nullptr) process.table = watchlist_.table_for(process.loads);
    thread.timer.scan(piece, *process.table, *this);
    history_bytes_ += piece->words.size() * sizeof(runtime::Word);
    const bool crowded = history_bytes_ / kHistoryInCalls > options_.slow_bytes;
    const uint64_t before = held->history.bytes();
    // Those that hold most then give up most.
    const uint64_t limit = std::max(newest_bytes_, crowded ? before - before / 16 : options_.slow_bytes);
    for (WorstCalls& worst : worst_) {
      if (before > limit) worst.capture_early(history_, held);
    }
    held->history.keep_bytes(limit);
    history_bytes_ = back_from(history_bytes_, before - held->history.bytes());
  }
  if (chunk.state == ChunkView::State::kLast) {
    thread.timer.finish(0, *this);
    process.threads.erase(chunk.header.thread);
    history_.end_thread(held);
  }
}

void KeepSlow::timed(const TimedCall& call) {
  Watchlist::Watched& function = watchlist_[call.function];
  function.calls += call.first_end ? 1 : 0;
  function.slowest_ticks = std::max(function.slowest_ticks, call.ticks);
  for (const uint32_t rule : function.rules) {
    if (call.ticks > limit_ticks_[rule]) {
      worst_[rule].add(*timed_thread_, call, function.name, call.ticks_before > limit_ticks_[rule]);
    } else if (call.ticks + call.unseen_ticks > limit_ticks_[rule]) {
      ++doubtful_calls_[rule];
    }
  }
}

void KeepSlow::end_process(uint64_t id, uint64_t alive_ticks) {
  TimedProcess& process = processes_[id];
  for (const TimedThread& thread : process.threads | std::views::values)
    alive_ticks = std::max(alive_ticks, thread.held->history.latest_ticks());
  const uint64_t end_ticks = process.end_ticks != 0 ? process.end_ticks : alive_ticks;
  for (TimedThread& thread : process.threads | std::views::values) {
    timed_thread_ = &thread.held;
    thread.timer.finish(known_until(end_ticks, thread.held->history.latest_ticks(), process.off_since),
                        *this);
  }
  for (WorstCalls& worst : worst_) worst.capture(history_, id, UINT64_MAX);
  processes_.erase(id);
  history_.end_process(id);
}

void KeepSlow::take_in(const Present& present) {
  for (const LiveProcess& live : present.processes) {
    for (const ChunkView& chunk : live.active_chunks) add_chunk(chunk);
    // A call that was entered since the present began cannot be dated by it.
    const uint64_t seen_ticks = runtime::cpu::ticks();
    TimedProcess& process = processes_[live.id];
    const uint64_t ticks = process.end_ticks != 0 ? process.end_ticks : present.ticks;
    for (const ChunkView& chunk : live.active_chunks) {
      const auto entry = process.threads.find(chunk.header.thread);
      if (entry == process.threads.end()) continue;
      TimedThread& thread = entry->second;
      timed_thread_ = &thread.held;
      thread.timer.idle_until(known_until(ticks, thread.held->history.latest_ticks(), live.off_since),
                              seen_ticks, *this);
    }
  }
}

// Keeps what the calls may need that are open, are yet to be captured, or began after `ticks`.
void KeepSlow::trim_histories(uint64_t ticks) {
  for (const WorstCalls& worst : worst_) ticks = std::min(ticks, worst.earliest_begin());
  history_bytes_ = 0;
  for (const TimedProcess& process : processes_ | std::views::values) {
    uint64_t earliest = ticks;
    for (const auto& [number, thread] : process.threads)
      earliest = std::min(earliest, thread.timer.earliest_begin());
    for (const auto& [number, thread] : process.threads) {
      ThreadHistory& words = thread.held->history;
      if (words.bytes() > newest_bytes_) {
        words.keep_from(std::min(back_from(words.position_after(earliest), 2 * kWordsBeforeCall),
                                 back_from(words.end(), newest_bytes_ / sizeof(runtime::Word))));
      }
      history_bytes_ += words.bytes();
    }
  }
}

// A thread that is changing chunks is missed by one review, so all lags by one.
void KeepSlow::review(const Present& present) {
  take_in(present);
  const uint64_t settled_ticks = std::exchange(reviewed_ticks_, present.ticks);
  for (WorstCalls& worst : worst_) worst.capture(history_, 0, settled_ticks);
  trim_histories(settled_ticks);
  if (path_) save_if_due(present);
}

void KeepSlow::save_if_due(const Present& present) {
  const Clock::time_point now = Clock::now();
  if (saving_.valid()) {
    if (saving_.wait_for(0s) != std::future_status::ready) return;
    next_save_ = now + std::clamp<Clock::duration>(kPauseInSaves * (now - save_began_), kLeastSavePause,
                                                   kLongestSavePause);
    try {
      saving_.get();
    } catch (const std::system_error& error) {
      if (!std::exchange(said_cannot_save_, true)) tell_user("{}; trying again later", error.what());
      unsaved_ = true;
      next_save_ = now + kCountSaveInterval;
    }
  }
  uint64_t over_limit = 0;
  for (const WorstCalls& worst : worst_) over_limit += worst.over_limit();
  const bool has_news = std::ranges::any_of(worst_, &WorstCalls::has_news);
  const bool due =
      unsaved_ || has_news || (over_limit != saved_over_limit_ && now - save_began_ > kCountSaveInterval);
  if (!due || now < next_save_) return;
  if (has_news) news_saved_ticks_ = present.ticks;
  unsaved_ = false;
  saved_over_limit_ = over_limit;
  save_began_ = now;
  for (WorstCalls& worst : worst_) worst.mark_saved();
  saving_ = in_background([path = *path_, job = tape(options_.ring_bytes, present.closing_packets())] {
    replace_tape(path, job);
  });
}

void KeepSlow::add_activity(SamplingNews news) {
  for (const ThreadActivity& activity : news.threads) unsaved_ |= activity.span().from < news_saved_ticks_;
  history_.add_activity(std::move(news));
}

void KeepSlow::checkpoint() {
  Selection slow_calls;
  std::vector<proto::Packet> unused;
  for (const WorstCalls& worst : worst_) worst.select(history_, slow_calls, unused);
  history_.checkpoint(slow_calls);
}

TapeJob KeepSlow::tape(uint64_t newest_bytes, std::vector<proto::Packet> packets) const {
  Selection selection;
  for (const WorstCalls& worst : worst_) worst.select(history_, selection, packets);
  if (newest_bytes != 0) history_.select_newest(newest_bytes, selection);
  return history_.tape(selection, std::move(packets));
}

TapeJob KeepSlow::snapshot(const Present& present) {
  take_in(present);
  return tape(newest_bytes_, present.closing_packets());
}

void KeepSlow::finish(bool /*whole*/) {
  if (saving_.valid()) saving_.wait();
  for (uint32_t rule = 0; rule < worst_.size(); ++rule) tell_findings(rule);
  const TapeJob job = tape(options_.ring_bytes, {});
  if (!path_) return job(writer_);
  try {
    replace_tape(*path_, job);
  } catch (const std::system_error&) {
    // One can be allowed to write a file, and not its folder.
    if (writer_.real_path() != path_) throw;
    job(writer_);
  }
}

// The recorder itself says so if a pattern matched no function.
void KeepSlow::tell_findings(uint32_t rule) const {
  bool matched = false;
  uint64_t calls = 0;
  uint64_t slowest_ticks = 0;
  for (const Watchlist::Watched& function : watchlist_.watched()) {
    if (std::ranges::find(function.rules, rule) == function.rules.end()) continue;
    matched = true;
    calls += function.calls;
    slowest_ticks = std::max(slowest_ticks, function.slowest_ticks);
  }
  const std::string& text = options_.slow[rule].text;
  const std::string slowest =
      format_duration(static_cast<int64_t>(static_cast<double>(slowest_ticks) * ns_per_tick_));
  const WorstCalls& worst = worst_[rule];
  if (worst.over_limit() != 0) {
    tell_user("--slow '{}': {} of {} took longer, up to {}; kept {}", text, format_count(worst.over_limit()),
              count_of(calls, "call"), slowest,
              worst.size() == worst.over_limit() ? "all" : "the worst " + format_count(worst.size()));
  } else if (slowest_ticks != 0) {
    tell_user("--slow '{}': no call took longer; the slowest of {} took {}", text, format_count(calls),
              slowest);
  } else if (calls != 0) {
    tell_user("--slow '{}': no call took longer; {} too brief to time without --exact", text,
              count_of(calls, "call") + (calls == 1 ? " was" : " were"));
  } else if (matched) {
    tell_user("--slow '{}': no call of such a function was seen", text);
  }
  if (doubtful_calls_[rule] != 0) {
    tell_user(
        "--slow '{}': {} may have taken longer, having ended unseen in untraced code; if by a tail call, "
        "build with -fno-optimize-sibling-calls",
        text, count_of(doubtful_calls_[rule], "call"));
  }
}

}  // namespace calltape
