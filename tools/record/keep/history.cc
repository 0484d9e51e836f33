#include "tools/record/keep/history.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "runtime/port/linux/system.h"
#include "tools/record/output/packets.h"
#include "tools/record/output/tape_output.h"

namespace calltape {
namespace {

using runtime::Word;

// About what the recorder needs for a thread or a packet, besides their contents.
constexpr uint64_t kThreadBytes = 1024;
constexpr uint64_t kPacketBytes = 512;
// About five minutes of one busy thread's samples, or four million context switches.
constexpr uint64_t kActivityBytes = 64 << 20;

// The process that a packet is about, or 0.
uint64_t process_of(const proto::Packet& packet) {
  return packet.process().id() | packet.load().process() | packet.target().process() |
         packet.ending().process() | packet.switched_off().process() | packet.slow_call().process() |
         packet.mapping().process() | packet.stack().process() | packet.stack_copy().process();
}

// One thread's part of a tape.
struct ThreadPlan {
  uint64_t process;
  runtime::ChunkHeader header;
  std::vector<Excerpt> excerpts;
  Position end;
  uint64_t events;
};

// Joins excerpts into packets. They get new sequence numbers, of which one is left out at each gap.
class ThreadWriter {
 public:
  ThreadWriter(const ThreadPlan& plan, TapeOutput& output) : plan_(plan), output_(output) {}

  // Returns how many events it has written or counted as lost.
  uint64_t write() {
    for (const Excerpt& excerpt : plan_.excerpts) add(excerpt);
    // Without this gap, the calls that are open here would seem to last until the end of the process.
    if (position_ < plan_.end) begin_after_gap(plan_.events, std::max(ticks_, idle_until_));
    flush();
    return events_;
  }

 private:
  void add(const Excerpt& excerpt) {
    const Piece& piece = *excerpt.piece;
    if (const Position from = std::max(excerpt.from, position_); from < excerpt.to) {
      const std::span words = piece.between(from, excerpt.to);
      if (from != position_) {
        begin_after_gap(piece.events_before + count_events(piece.between(piece.begin, from)),
                        piece.ticks_at(from));
      } else if (batch_.chunks == 0 ||
                 batch_.words.size() + words.size() > EventBatch::kMostChunks * runtime::Chunk::kWords) {
        begin_batch(piece.ticks_at(from));
      }
      batch_.words.insert(batch_.words.end(), words.begin(), words.end());
      events_ += count_events(words);
      position_ = excerpt.to;
      ticks_ = piece.ticks_at(position_);
      idle_until_ = 0;
    }
    if (excerpt.to == position_) idle_until_ = std::max(idle_until_, excerpt.idle_until);
  }

  void begin_after_gap(uint64_t events_before, uint64_t ticks) {
    // A stamp on its own lets a call that was blocked last until then. After an event it would date that.
    if (idle_until_ > ticks_ && !batch_.words.empty() &&
        runtime::tag_of(batch_.words.back()) == runtime::Tag::kStamp) {
      batch_.words.push_back(runtime::stamp_word(idle_until_));
    }
    ++sequence_;
    begin_batch(ticks);
    batch_.header.lost_before = back_from(events_before, events_);
    events_ += batch_.header.lost_before;
  }

  void begin_batch(uint64_t ticks) {
    flush();
    batch_ = {plan_.process, plan_.header, 1, {}};
    batch_.header.sequence = sequence_++;
    batch_.header.ticks = ticks;
    batch_.header.lost_before = 0;
  }

  void flush() {
    if (batch_.chunks != 0) output_.add_events(std::exchange(batch_, {}));
  }

  const ThreadPlan& plan_;
  TapeOutput& output_;
  EventBatch batch_;
  uint64_t sequence_ = 0;
  Position position_ = 0;
  uint64_t events_ = 0;
  uint64_t ticks_ = 0;
  uint64_t idle_until_ = 0;
};

// A copy of all that a tape needs, which shares only what never changes.
struct TapePlan {
  runtime::ClockReading start;
  std::set<std::shared_ptr<const proto::Packet>> images;
  std::vector<proto::Packet> packets;
  std::vector<ThreadPlan> threads;
  uint64_t events;
  std::function<void(const PacketHandler&)> write_activity = {};

  void operator()(TapeWriter& writer) {
    writer.begin();
    TapeOutput output(writer);
    output.add_clock(start);
    output.add_clock(runtime::read_clocks());
    for (const auto& image : images) output.add_packet(*image);
    for (const proto::Packet& packet : packets) output.add_packet(packet);
    uint64_t counted = 0;
    for (ThreadPlan& thread : threads) {
      std::ranges::sort(thread.excerpts, {}, &Excerpt::from);
      counted += ThreadWriter(thread, output).write();
    }
    write_activity([&output](proto::Packet packet) { output.add_packet(std::move(packet)); });
    output.add_loss(proto::Loss::OLD_THREADS, back_from(events, counted));
    output.finish(true);
  }
};

// What a thread did before its first word and after its last goes with those.
void add_times(const Selection& selection, EventTimes& times) {
  for (const auto& [thread, excerpts] : selection) {
    const ThreadHistory& history = thread->history;
    std::vector<Excerpt> sorted = excerpts;
    std::ranges::sort(sorted, {}, &Excerpt::from);
    Position end = 0;
    uint64_t end_ticks = 0;
    for (const auto& [piece, from, to, idle_until] : sorted) {
      const uint64_t from_ticks = from <= end ? end_ticks : piece->ticks_at(from);
      end = std::max(end, to);
      end_ticks = std::max({end_ticks, idle_until, to == history.end() ? UINT64_MAX : piece->ticks_at(to)});
      times.add(thread->process->pid, history.header().tid, {from_ticks, end_ticks});
    }
  }
}

}  // namespace

History::RunningProcess& History::running(uint64_t process) {
  RunningProcess& entry = running_[process];
  if (entry.held == nullptr) {
    entry.held = std::make_shared<HeldProcess>();
    entry.held->id = process;
    entry.held->serial = process_count_++;
    if (first_process_ == nullptr) first_process_ = entry.held;
  }
  return entry;
}

void History::add_packet(proto::Packet packet) {
  if (packet.has_image()) {
    auto& image = images_[packet.image().id()];
    if (image != nullptr) return;
    compress_image(*packet.mutable_image());
    image = std::make_shared<const proto::Packet>(std::move(packet));
    return;
  }
  if (packet.has_loss()) losses_[packet.loss().cause()] += packet.loss().events();
  const uint64_t id = process_of(packet);
  if (packet.has_process()) {
    packet.mutable_process()->set_keeping(keeping_);
    running(id).held->pid = packet.process().pid();
  }
  // The program's Ending comes after its end.
  HeldProcess* process =
      first_process_ != nullptr && first_process_->id == id ? first_process_.get() : nullptr;
  if (const auto entry = running_.find(id); entry != running_.end()) process = entry->second.held.get();
  for (auto ended = ended_.rbegin(); id != 0 && process == nullptr && ended != ended_.rend(); ++ended) {
    if (ended->process->id == id) process = ended->process.get();
  }
  if (process == nullptr) return;
  if (packet.has_target()) {
    process->targets.push_back(std::move(*packet.mutable_target()));
  } else {
    process->packets.push_back(std::move(packet));
  }
}

History::Added History::add_chunk(const ChunkView& chunk) {
  RunningProcess& process = running(chunk.process);
  const auto entry = process.unfinished.try_emplace({chunk.header.thread, chunk.header.sequence}).first;
  UnfinishedChunk& known = entry->second;
  if (known.thread == nullptr) {
    ThreadPointer& thread = process.threads[chunk.header.thread];
    if (thread == nullptr) thread = std::make_shared<HeldThread>(HeldThread{process.held, {}});
    known.thread = thread;
  }
  ThreadHistory& history = known.thread->history;
  const uint64_t events_before = history.events();
  const bool finished = chunk.state != ChunkView::State::kUnfinished;
  if (finished && known.words != 0) {
    history.fill_holes(position_of(chunk.header),
                       chunk.words.first(std::min(known.words, chunk.words.size())), known.events);
  }
  Added added{known.thread, history.extend(chunk.header, chunk.words)};
  known.words = std::max(known.words, chunk.words.size());
  known.events += history.events() - events_before;
  events_ += history.events() - events_before;
  if (finished) process.unfinished.erase(entry);
  return added;
}

void History::add_ended(Ended ended) {
  ended_bytes_ += ended.bytes;
  ended_.push_back(std::move(ended));
  for (; back_from(ended_bytes_, peak_living_bytes_) > most_ended_bytes_ && ended_.size() > 1;
       ended_.pop_front()) {
    ended_bytes_ -= ended_.front().bytes;
    if (ended_.front().thread != nullptr) ended_.front().thread->history.clear();
  }
}

void History::end_thread(const ThreadPointer& thread) {
  if (std::exchange(thread->ended, true)) return;
  add_ended({thread, thread->process, thread->history.bytes() + kThreadBytes});
  running(thread->process->id).threads.erase(thread->history.header().thread);
}

void History::end_process(uint64_t process) {
  RunningProcess& entry = running(process);
  uint64_t living_bytes = 0;
  for (const auto& [id, other] : running_) {
    for (const auto& [number, thread] : other.threads) living_bytes += thread->history.bytes() + kThreadBytes;
  }
  peak_living_bytes_ = std::max(peak_living_bytes_, living_bytes);
  for (const auto& [number, thread] : std::exchange(entry.threads, {})) end_thread(thread);
  uint64_t bytes = entry.held->targets.size() * kPacketBytes;
  for (const proto::Packet& packet : entry.held->packets) bytes += kPacketBytes + packet.ByteSizeLong();
  add_ended({nullptr, entry.held, bytes});
  running_.erase(process);
}

EventTimes History::times_held() const {
  EventTimes times;
  // A thread is not known until its first chunk comes.
  for (const auto& [id, process] : running_) times.add(process.held->pid, 0, {});
  for (const ThreadPointer& thread : threads(0))
    times.add(thread->process->pid, thread->history.header().tid, {.from = thread->history.earliest_ticks()});
  times.finish();
  return times;
}

void History::checkpoint(const Selection& kept) {
  if (!activity_.empty()) {
    EventTimes times_kept;
    add_times(kept, times_kept);
    times_kept.finish();
    activity_.trim(times_held(), times_kept, kActivityBytes);
  }
  for (auto& [id, process] : running_) {
    HeldProcess& held = *process.held;
    if (std::exchange(held.named_targets, held.targets.size()) != held.targets.size())
      name_targets(held.targets);
  }
}

std::vector<ThreadPointer> History::threads(uint64_t process) const {
  std::vector<ThreadPointer> found;
  for (const auto& [id, entry] : running_) {
    if (process == 0 || id == process)
      std::ranges::copy(entry.threads | std::views::values, back_inserter(found));
  }
  for (const Ended& ended : ended_) {
    if (ended.thread != nullptr && (process == 0 || ended.process->id == process))
      found.push_back(ended.thread);
  }
  return found;
}

void History::select_newest(uint64_t bytes, Selection& selection) const {
  for (const ThreadPointer& thread : threads(0)) {
    const ThreadHistory& history = thread->history;
    history.cut(back_from(history.end(), bytes / sizeof(Word)), history.end(), selection[thread]);
  }
}

TapeJob History::tape(const Selection& selection, std::vector<proto::Packet> closing_packets) const {
  TapePlan plan{start_, {}, {}, {}, events_};
  std::map<uint64_t, const HeldProcess*> processes;
  if (first_process_ != nullptr) processes[first_process_->serial] = first_process_.get();
  for (const auto& [id, process] : running_) processes[process.held->serial] = process.held.get();
  for (const auto& [thread, excerpts] : selection) {
    if (excerpts.empty()) continue;
    processes[thread->process->serial] = thread->process.get();
    const ThreadHistory& history = thread->history;
    plan.threads.push_back(
        {thread->process->id, history.header(), excerpts, history.end(), history.events()});
  }
  std::set<uint64_t> ids = {0};
  for (const HeldProcess* process : processes | std::views::values) {
    ids.insert(process->id);
    for (const proto::Packet& packet : process->packets) {
      plan.packets.push_back(packet);
      const auto image = packet.has_load() ? images_.find(packet.load().image()) : images_.end();
      if (image != images_.end()) plan.images.insert(image->second);
    }
    for (const proto::Target& target : process->targets)
      *plan.packets.emplace_back().mutable_target() = target;
  }
  for (proto::Packet& packet : closing_packets) {
    if (ids.contains(process_of(packet))) plan.packets.push_back(std::move(packet));
  }
  PacketDecoder add = collect_into(plan.packets);
  for (const auto& [cause, events] : losses_) add.loss(static_cast<runtime::LossCause>(cause), events);
  EventTimes times;
  for (const ThreadPointer& thread : threads(0))
    times.add(thread->process->pid, thread->history.header().tid);
  add_times(selection, times);
  times.finish();
  plan.write_activity = activity_.select(std::move(times));
  return plan;
}

}  // namespace calltape
