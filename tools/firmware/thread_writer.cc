#include "tools/firmware/thread_writer.h"

#include <algorithm>
#include <utility>

#include "tools/tape/event_words.h"

namespace calltape::firmware {
namespace {
constexpr size_t kFullPacket = 1 << 15;
}  // namespace

void ThreadWriter::advance(uint64_t ticks) {
  latest_ticks_ = std::max(latest_ticks_, ticks & runtime::kTickMask);
  if (first_ticks_ == 0) first_ticks_ = latest_ticks_;
}

void ThreadWriter::put_stamped(runtime::Word word) {
  put(word);
  put(runtime::stamp_word(latest_ticks_));
}

void ThreadWriter::put_bytes(std::string_view bytes) {
  for (size_t start = 0; start < bytes.size(); start += runtime::kBytesPerNote) {
    uint64_t payload = 0;
    bytes.copy(reinterpret_cast<char*>(&payload), runtime::kBytesPerNote, start);
    put(runtime::note_word(runtime::Note::kBytes, payload));
  }
}

void ThreadWriter::schedule(proto::Scheduling::Change change, uint32_t cpu) {
  proto::Scheduling& changes = *scheduling_.mutable_scheduling();
  changes.add_steps(latest_ticks_ - std::exchange(scheduled_ticks_, latest_ticks_));
  changes.add_changes(change);
  changes.add_cpus(cpu);
  waiting_ = change != proto::Scheduling::RUNS && change != proto::Scheduling::UNKNOWN;
}

void ThreadWriter::skip(uint64_t ticks) {
  if (first_ticks_ != 0) flush();
  ++sequence_;
  advance(ticks);
}

void ThreadWriter::flush_if_full() {
  if (words_.size() + scheduling_.scheduling().steps_size() >= kFullPacket) flush();
}

void ThreadWriter::flush(uint64_t ended_ticks) {
  if (latest_ticks_ == 0) return;
  proto::Packet packet;
  proto::Events& events = *packet.mutable_events();
  events.set_process(process_);
  events.set_thread(tid_);
  events.set_tid(tid_);
  events.set_thread_name(name);
  events.set_sequence(sequence_++);
  events.set_chunks(1);
  events.set_ticks(first_ticks_ != 0 ? first_ticks_ : latest_ticks_);
  events.set_ended_ticks(ended_ticks);
  pack_words(words_, events);
  tape_.write(packet);
  if (scheduling_.has_scheduling()) {
    scheduling_.mutable_scheduling()->set_tid(tid_);
    tape_.write(scheduling_);
  }
  words_.clear();
  scheduling_.Clear();
  first_ticks_ = scheduled_ticks_ = 0;
}

}  // namespace calltape::firmware
