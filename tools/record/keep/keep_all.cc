#include "tools/record/keep/keep_all.h"

#include <system_error>

#include "runtime/port/linux/system.h"

namespace calltape {
namespace {
// With more chunks than this waiting, one thread does not keep up.
constexpr size_t kMostWaitingChunks = 32;
}  // namespace

void KeepAll::add_chunk(const ChunkView& chunk) {
  if (chunk.state == ChunkView::State::kUnfinished) return;
  const bool full = chunk.words.size() == runtime::Chunk::kWords;
  const auto entry = batches_.try_emplace({chunk.process, chunk.header.thread}).first;
  EventBatch& batch = entry->second;
  if (batch.chunks != 0 && batch.header.sequence + batch.chunks != chunk.header.sequence)
    output_.write_events(std::exchange(batch, {}));
  if (batch.chunks++ == 0) {
    batch.process = chunk.process;
    batch.header = chunk.header;
    if (full) batch.words.reserve(EventBatch::kMostChunks * runtime::Chunk::kWords);
  }
  batch.header.thread_name = chunk.header.thread_name;
  batch.words.insert(batch.words.end(), chunk.words.begin(), chunk.words.end());
  if (batch.chunks == EventBatch::kMostChunks || !full) {
    chunk.backlog > kMostWaitingChunks ? output_.add_events(std::move(batch))
                                       : output_.write_events(std::move(batch));
    batches_.erase(entry);
  }
}

void KeepAll::add_activity(SamplingNews news) {
  const PacketHandler write = [this](proto::Packet packet) { output_.add_packet(std::move(packet)); };
  const std::array<TickSpan, 1> all{};
  write_code(news.code, write);
  for (const ThreadActivity& activity : news.threads) {
    write_samples(activity, all, write);
    write_changes(activity, all, UINT64_MAX, write);
  }
  if (std::string totals = news.totals.SerializeAsString(); std::exchange(totals_, totals) != totals)
    write_totals(news.totals, write);
}

void KeepAll::end_process(uint64_t process, uint64_t /*alive_ticks*/) {
  for (auto entry = batches_.lower_bound({process, 0});
       entry != batches_.end() && entry->first.first == process; entry = batches_.erase(entry)) {
    output_.write_events(std::move(entry->second));
  }
}

void KeepAll::checkpoint() {
  output_.checkpoint();
  for (auto& [thread, batch] : std::exchange(batches_, {})) output_.write_events(std::move(batch));
}

// The tape so far, followed by what the threads have written since.
TapeJob KeepAll::snapshot(const Present& present) {
  const TapeWriter& tape = output_.writer();
  if (!tape.is_regular_file()) throw std::system_error(ESPIPE, std::generic_category());
  checkpoint();
  output_.wait_for_events();
  if (tape.first_error() != 0) throw std::system_error(tape.first_error(), std::generic_category());
  std::vector<EventBatch> batches;
  for (const LiveProcess& process : present.processes) {
    for (const auto* chunks : {&process.held_chunks, &process.active_chunks}) {
      for (const ChunkView& chunk : *chunks)
        batches.push_back({process.id, chunk.header, 1, {chunk.words.begin(), chunk.words.end()}});
    }
  }
  return [path = tape.own_path(), size = tape.size(), packets = tape.packets(), batches = std::move(batches),
          closing = present.closing_packets()](TapeWriter& writer) mutable {
    writer.begin_as_copy(path, size, packets);
    TapeOutput output(writer);
    for (EventBatch& batch : batches) output.add_events(std::move(batch));
    for (proto::Packet& packet : closing) output.add_packet(std::move(packet));
    output.finish(true);
  };
}

void KeepAll::finish(bool whole) {
  output_.add_clock(runtime::read_clocks());
  output_.finish(whole);
}

}  // namespace calltape
