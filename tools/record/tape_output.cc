#include "tools/record/tape_output.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "runtime/port/linux/elf_symbols.h"
#include "runtime/port/linux/system.h"
#include "tools/tape/compression.h"
#include "tools/tape/event_words.h"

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
  return std::ranges::count_if(words, runtime::is_event);
}

// Where the recorder itself has this library, if it does. Its ifuncs choose here as they did in the program.
std::optional<uintptr_t> own_load_bias(const std::string& path, uint64_t fingerprint) {
  void* library = path.starts_with('/') ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return std::nullopt;
  const link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  const uintptr_t bias = map->l_addr;
  dlclose(library);
  const bool same = bias != 0 && runtime::fingerprint_of(reinterpret_cast<const void*>(bias)) == fingerprint;
  return same ? std::optional(bias) : std::nullopt;
}

}  // namespace

TapeOutput::TapeOutput(TapeWriter& writer) : writer_(writer) {
  writer_.begin();
  checkpoint();
}

void TapeOutput::collect_jobs(size_t most_pending) {
  for (; jobs_.size() > most_pending; jobs_.pop_front())
    unwritten_events_ += workers_.finish(std::move(jobs_.front()));
}

void TapeOutput::add_events(EventBatch batch) {
  has_events_ = true;
  jobs_.push_back(workers_.run([this, batch = std::move(batch)]() mutable -> uint64_t {
    const proto::Packet packet = events_packet(std::move(batch));
    return writer_.write(packet) ? 0 : event_count(packet.events());
  }));
  collect_jobs(4 * workers_.size());
}

void TapeOutput::add_packet(proto::Packet packet) {
  packet.clear_checksum();
  if (packet.has_target()) {
    unnamed_targets_[{packet.target().object(), packet.target().fingerprint()}].push_back(packet.target());
    return;
  }
  if (packet.has_image()) {
    proto::Image& image = *packet.mutable_image();
    if (!images_.insert(image.id()).second) return;
    image.set_raw_size(image.records().size());
    if (image.raw_size() != 0) image.set_records(compress(std::as_bytes(std::span(image.records()))));
  }
  if (packet.has_process()) {
    ++process_count_;
    latest_process_by_pid_[packet.process().pid()] = packet.process().id();
  }
  writer_.write(packet);
}

void TapeOutput::add_ending(uint32_t pid, int wait_status, uint64_t ticks) {
  const auto process = latest_process_by_pid_.find(pid);
  if (process == latest_process_by_pid_.end()) return;
  proto::Packet packet;
  proto::Ending& ending = *packet.mutable_ending();
  ending.set_process(process->second);
  ending.set_ticks(ticks);
  if (WIFSIGNALED(wait_status)) {
    ending.set_signal(WTERMSIG(wait_status));
  } else {
    ending.set_status(WEXITSTATUS(wait_status));
  }
  writer_.write(packet);
}

void TapeOutput::add_loss(proto::Loss::Cause cause, uint64_t events) {
  if (events == 0) return;
  proto::Packet packet;
  packet.mutable_loss()->set_cause(cause);
  packet.mutable_loss()->set_events(events);
  writer_.write(packet);
}

void TapeOutput::write_targets() {
  for (auto& [file, targets] : std::exchange(unnamed_targets_, {})) {
    const auto& [path, fingerprint] = file;
    std::vector<runtime::SymbolQuery> queries;
    queries.reserve(targets.size());
    for (const proto::Target& target : targets) queries.push_back({target.address()});
    const runtime::ElfSymbols symbols(path.c_str(), fingerprint);
    symbols.name(queries, own_load_bias(path, fingerprint));
    for (proto::Target& target : targets) {
      target.set_name(std::string(runtime::name_at(queries, target.address())));
      proto::Packet packet;
      *packet.mutable_target() = std::move(target);
      writer_.write(packet);
    }
  }
}

void TapeOutput::checkpoint() {
  const runtime::ClockReading reading = runtime::read_clocks();
  proto::Packet packet;
  packet.mutable_clock()->set_ticks(reading.ticks);
  packet.mutable_clock()->set_monotonic_ns(reading.monotonic_ns);
  packet.mutable_clock()->set_unix_ns(reading.unix_ns);
  writer_.write(packet);
  write_targets();
}

void TapeOutput::finish(bool whole) {
  collect_jobs(0);
  checkpoint();
  add_loss(proto::Loss::WRITE_FAILED, unwritten_events_);
  // A tape that lacks anything must not pass for whole.
  if (!whole || writer_.first_error() != 0) return;
  proto::Packet packet;
  packet.mutable_trailer()->set_packets(writer_.packets());
  writer_.write(packet);
}

}  // namespace calltape
