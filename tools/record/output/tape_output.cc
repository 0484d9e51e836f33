#include "tools/record/output/tape_output.h"

#include <cstring>

#include "runtime/port/linux/system.h"
#include "tools/record/output/packets.h"
#include "tools/tape/event_words.h"
#include "tools/tape/word_search.h"

namespace calltape {
namespace {

proto::Packet events_packet(EventBatch batch) {
  const runtime::ChunkHeader& header = batch.header;
  proto::Packet packet;
  proto::Events& events = *packet.mutable_events();
  events.set_process(batch.process);
  events.set_thread(header.thread);
  events.set_tid(header.tid);
  events.set_thread_name(header.thread_name.data(),
                         strnlen(header.thread_name.data(), header.thread_name.size()));
  events.set_sequence(header.sequence);
  events.set_chunks(batch.chunks);
  events.set_ticks(header.ticks);
  events.set_lost_before(header.lost_before);
  events.set_parent_process(header.parent_process);
  events.set_parent_thread(header.parent_thread);
  events.set_fork_ticks(header.fork_ticks);
  pack_words(batch.words, events);
  return packet;
}

uint64_t event_count(const proto::Events& events) {
  std::vector<runtime::Word> words(word_count(events).value_or(0));
  unpack_words(events, words);
  return count_events(words);
}

}  // namespace

void TapeOutput::collect_jobs(size_t most_pending) {
  for (; jobs_.size() > most_pending; jobs_.pop_front())
    unwritten_events_ += workers_->finish(std::move(jobs_.front()));
}

uint64_t TapeOutput::write(EventBatch batch) const {
  const proto::Packet packet = events_packet(std::move(batch));
  return writer_.write(packet) ? 0 : event_count(packet.events());
}

void TapeOutput::add_events(EventBatch batch) {
  if (!workers_) workers_.emplace(/*spared_cores=*/1);
  jobs_.push_back(
      workers_->run([this, batch = std::move(batch)]() mutable { return write(std::move(batch)); }));
  collect_jobs(4 * workers_->size());
}

void TapeOutput::add_packet(proto::Packet packet) {
  if (packet.has_target()) {
    targets_.push_back(std::move(*packet.mutable_target()));
    return;
  }
  if (packet.has_image()) {
    if (!images_.insert(packet.image().id()).second) return;
    compress_image(*packet.mutable_image());
  }
  writer_.write(packet);
}

void TapeOutput::add_clock(const runtime::ClockReading& reading) {
  PacketDecoder([this](const proto::Packet& packet) { writer_.write(packet); }).clock(reading);
}

void TapeOutput::add_loss(proto::Loss::Cause cause, uint64_t events) {
  if (events == 0) return;
  proto::Packet packet;
  packet.mutable_loss()->set_cause(cause);
  packet.mutable_loss()->set_events(events);
  writer_.write(packet);
}

void TapeOutput::write_targets() {
  name_targets(targets_);
  for (proto::Target& target : std::exchange(targets_, {})) {
    proto::Packet packet;
    *packet.mutable_target() = std::move(target);
    writer_.write(packet);
  }
}

void TapeOutput::checkpoint() {
  add_clock(runtime::read_clocks());
  write_targets();
}

void TapeOutput::finish(bool whole) {
  wait_for_events();
  write_targets();
  add_loss(proto::Loss::WRITE_FAILED, unwritten_events_);
  // A tape that lacks anything must not pass for whole.
  if (!whole || writer_.first_error() != 0) return;
  proto::Packet packet;
  packet.mutable_trailer()->set_packets(writer_.packets());
  writer_.write(packet);
}

}  // namespace calltape
