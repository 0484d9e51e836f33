#include "tools/tape/tape_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/core/packet_writer.h"
#include "tools/tape/compression.h"
#include "tools/tape/event_words.h"

namespace calltape {
namespace {

// A file with no packet this near its start is something else.
constexpr uint64_t kLatestFirstPacket = 4096;
// Records hold hashes, so they never compress this well.
constexpr uint64_t kMostImageCompression = 1024;

class Indexer {
 public:
  void add_file(const std::string& path) {
    TapeReader& file = index_.files.emplace_back(path);
    if (file.size() == 0) {
      throw std::runtime_error(path + " is empty: its writer was stopped at the start, or the disk was full");
    }
    state_ = {};
    proto::Packet packet;
    uint64_t offset = 0;
    while (offset < file.size()) {
      if (const std::optional<uint64_t> next = file.read(offset, packet)) {
        if (!add_packet(file, offset, packet)) note_damage(offset, *next);
        offset = *next;
        continue;
      }
      const std::optional<uint64_t> found =
          file.find_packet(offset, offset == 0 ? kLatestFirstPacket : UINT64_MAX);
      const bool cut = !found && file.is_cut_at(offset);
      if (!found && offset == 0) {
        throw std::runtime_error(
            path + (cut ? " is not a calltape tape, or is cut short before its first packet ends"
                        : " is not a calltape tape"));
      }
      if (cut) state_.unfinished = true;
      if (!cut) note_damage(offset, found.value_or(file.size()));
      offset = found.value_or(file.size());
    }
    finish_file(file);
  }

  TapeIndex finish() && {
    for (ThreadEntry& thread : index_.threads) {
      std::ranges::sort(thread.packets, {},
                        [](const PacketPlace& place) { return std::pair(place.sequence, place.offset); });
      thread.packets.shrink_to_fit();
    }
    std::ranges::sort(index_.threads, {},
                      [](const ThreadEntry& thread) { return std::pair(thread.process, thread.number); });
    return std::move(index_);
  }

 private:
  struct FileState {
    bool in_part = false;
    bool unfinished = false;
    uint32_t newer_version = 0;
    bool skipping_newer = false;
    size_t parts = 0;
    uint64_t packets_in_part = 0;
    bool miscounted = false;
    uint64_t damaged_bytes = 0;
    uint64_t first_damage = 0;
  };

  void note_damage(uint64_t from, uint64_t to) {
    if (state_.damaged_bytes == 0) state_.first_damage = from;
    state_.damaged_bytes += to - from;
  }

  void finish_file(const TapeReader& file) {
    if (state_.newer_version != 0) {
      const std::string problem =
          fmt::format("{} has format version {}, and this calltape reads up to {}: it needs a newer calltape",
                      file.path(), state_.newer_version, runtime::kTapeVersion);
      if (state_.parts == 0) throw std::runtime_error(problem);
      index_.damage.push_back("Part of " + problem + ".");
    }
    if (state_.damaged_bytes != 0) {
      index_.damage.push_back(fmt::format(
          "{} is damaged: {} bytes, the first at offset {}, were skipped, so counts may be too low.",
          file.path(), state_.damaged_bytes, state_.first_damage));
    }
    if (state_.miscounted && state_.damaged_bytes == 0) {
      index_.damage.push_back(
          file.path() +
          " is damaged: it does not have the packets that were written, so counts may be wrong.");
    }
    if (state_.unfinished || state_.in_part) {
      index_.damage.push_back(
          file.path() +
          " is cut short: its writer was killed, ran out of space or is still running, so "
          "counts may be too low.");
    }
  }

  void begin_part(const TapeReader& file) {
    state_.unfinished |= state_.in_part;
    state_.in_part = true;
    ++state_.parts;
    state_.packets_in_part = 1;
    index_.parts.push_back({&file, std::nullopt, std::nullopt});
  }

  // Returns false if the packet makes no sense.
  bool add_packet(const TapeReader& file, uint64_t offset, const proto::Packet& packet) {
    if (packet.has_header()) return add_header(file, packet.header());
    if (state_.skipping_newer) return true;
    if (!state_.in_part) {
      begin_part(file);
      if (state_.damaged_bytes == 0)
        index_.damage.push_back(file.path() + " lacks a header, so its start is missing.");
    }
    const uint64_t packets_before = state_.packets_in_part++;
    switch (packet.content_case()) {
      case proto::Packet::kTrailer:
        state_.miscounted |= packet.trailer().packets() != packets_before;
        state_.in_part = false;
        return true;
      case proto::Packet::kClock:
        (index_.parts.back().first_clock ? index_.parts.back().last_clock : index_.parts.back().first_clock) =
            packet.clock();
        return true;
      case proto::Packet::kImage:
        return add_image(packet.image());
      case proto::Packet::kEvents:
        return add_events(offset, packet.events());
      case proto::Packet::kSampling:
        index_.parts.back().sampling = packet.sampling();
        return true;
      case proto::Packet::kSampledCode:
        index_.parts.back().sampled_code.push_back(packet.sampled_code());
        return true;
      case proto::Packet::kSamples:
        return add_samples(offset, packet.samples());
      case proto::Packet::kScheduling:
        return add_scheduling(offset, packet.scheduling());
      case proto::Packet::kLoss:
        index_.losses[packet.loss().cause()] += packet.loss().events();
        return true;
      case proto::Packet::kMapping:
      case proto::Packet::kStack:
      case proto::Packet::kStackCopy:
        if (ProcessEntry* entry = process(packet.mapping().process() | packet.stack().process() |
                                          packet.stack_copy().process()))
          entry->stack_packets.push_back(offset);
        return true;
      default:
        add_to_process(packet);
        return true;
    }
  }

  bool add_header(const TapeReader& file, const proto::Header& header) {
    if (header.magic() != runtime::kTapeMagic) return false;
    state_.skipping_newer = header.version() > runtime::kTapeVersion;
    if (state_.skipping_newer) {
      state_.newer_version = header.version();
    } else {
      index_.version = std::max(index_.version, header.version());
      begin_part(file);
    }
    return true;
  }

  // Null for a process that an earlier part had, as when a tape is named twice.
  ProcessEntry* process(uint64_t id) {
    const auto part = static_cast<uint32_t>(index_.parts.size() - 1);
    const auto [entry, added] = process_indexes_.try_emplace(id, index_.processes.size());
    if (added) index_.processes.push_back({part, {}, {}, {}, std::nullopt});
    ProcessEntry& found = index_.processes[entry->second];
    found.facts.set_id(id);
    index_.repeats_processes |= found.part != part;
    return found.part == part ? &found : nullptr;
  }

  // Packets of kinds that this version does not know are skipped.
  void add_to_process(const proto::Packet& packet) {
    const auto change = [this](uint64_t id, auto apply) {
      if (ProcessEntry* entry = process(id)) apply(*entry);
    };
    if (packet.has_process()) {
      change(packet.process().id(), [&](ProcessEntry& entry) { entry.facts = packet.process(); });
    } else if (packet.has_load()) {
      change(packet.load().process(), [&](ProcessEntry& entry) { entry.loads.push_back(packet.load()); });
    } else if (packet.has_ending()) {
      change(packet.ending().process(), [&](ProcessEntry& entry) {
        // The recorder learns the signal too, but not which thread got it.
        const bool known =
            entry.ending && entry.ending->signal() != 0 && entry.ending->signal() == packet.ending().signal();
        if (!known) entry.ending = packet.ending();
      });
    } else if (packet.has_slow_call()) {
      change(packet.slow_call().process(),
             [&](ProcessEntry& entry) { entry.slow_calls.push_back(packet.slow_call()); });
    } else if (packet.has_switched_off()) {
      change(packet.switched_off().process(),
             [&](ProcessEntry& entry) { entry.switched_off = packet.switched_off(); });
    } else if (packet.has_target()) {
      change(packet.target().process(),
             [&](ProcessEntry& entry) { entry.targets[packet.target().index()] = packet.target(); });
    }
  }

  bool add_samples(uint64_t offset, const proto::Samples& samples) {
    SampledThread& thread =
        index_.parts.back().sampled_threads[{samples.pid(), samples.tid(), samples.since_ticks()}];
    thread.name = samples.thread_name();
    thread.offsets.push_back(offset);
    return true;
  }

  bool add_scheduling(uint64_t offset, const proto::Scheduling& changes) {
    if (changes.steps().empty()) return true;
    std::vector<SchedulingPlace>& places = index_.scheduling[{index_.parts.size() - 1, changes.tid()}];
    const uint64_t ticks = changes.steps(0) & runtime::kTickMask;
    places.push_back({places.empty() ? ticks : std::max(ticks, places.back().first_ticks), offset});
    return true;
  }

  bool add_image(const proto::Image& image) {
    if (index_.images.contains(image.id())) return true;
    const uint64_t size = expanded_size(image.records(), image.raw_size());
    if (size > UINT32_MAX || size / kMostImageCompression > image.records().size() ||
        image.sites_size() > size || image.sites_size() % sizeof(uint64_t) != 0) {
      return false;
    }
    ImageEntry entry{image.path(),          std::vector<uint64_t>(size / sizeof(uint64_t) + 1),
                     image.sites_size(),    size,
                     image.sites_address(), image.executable()};
    if (image.pointer_bytes() != 0) {
      if (image.pointer_bytes() != 4 && image.pointer_bytes() != 8) return false;
      entry.processor = {static_cast<runtime::Machine>(image.machine()),
                         static_cast<uint8_t>(image.pointer_bytes()), image.big_endian()};
    }
    if (!expand(image.records(), image.raw_size(),
                std::as_writable_bytes(std::span(entry.records)).first(size))) {
      return false;
    }
    index_.images.emplace(image.id(), std::move(entry));
    return true;
  }

  bool add_events(uint64_t offset, const proto::Events& events) {
    const std::optional<size_t> words = word_count(events);
    if (!words || events.chunks() == 0) return false;
    const ProcessEntry* owner = process(events.process());
    if (owner == nullptr) return true;
    const auto process_index = static_cast<uint32_t>(owner - index_.processes.data());
    const auto [entry, added] =
        thread_indexes_.try_emplace({process_index, events.thread()}, index_.threads.size());
    if (added) {
      ThreadEntry& thread = index_.threads.emplace_back();
      thread.process = process_index;
      thread.number = events.thread();
      thread.tid = events.tid();
      thread.parent_process = events.parent_process();
      thread.parent_thread = events.parent_thread();
      thread.fork_ticks = events.fork_ticks();
    }
    ThreadEntry& thread = index_.threads[entry->second];
    if (events.sequence() >= thread.name_sequence) {
      thread.name = events.thread_name();
      thread.name_sequence = events.sequence();
    }
    thread.first_ticks = std::min(thread.first_ticks, events.ticks());
    thread.ended_ticks = std::max(thread.ended_ticks, events.ended_ticks());
    thread.packets.push_back({events.sequence(), offset});
    index_.event_bytes += *words * sizeof(runtime::Word);
    return true;
  }

  TapeIndex index_;
  FileState state_;
  absl::flat_hash_map<uint64_t, uint32_t> process_indexes_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> thread_indexes_;
};

}  // namespace

TapeIndex index_tapes(const std::vector<std::string>& paths) {
  Indexer indexer;
  for (const std::string& path : paths) indexer.add_file(path);
  return std::move(indexer).finish();
}

}  // namespace calltape
