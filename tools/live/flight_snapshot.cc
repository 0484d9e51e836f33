#include "tools/live/flight_snapshot.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <thread>

#include "runtime/port/linux/switcher.h"
#include "tools/elf/elf_file.h"
#include "tools/live/find_anchors.h"
#include "tools/live/flight_rings.h"
#include "tools/record/output/packets.h"
#include "tools/record/snapshot/live_stacks.h"
#include "tools/tape/word_search.h"

namespace calltape {
namespace {

using runtime::ClockReading;

constexpr size_t kLongestText = 1 << 16;
// Two clock readings that lie closer than this say too little about the length of a tick.
constexpr uint64_t kShortestCalibrationNs = 200'000;

uintptr_t address_of(runtime::Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); }

// Appends `size` bytes. It grows only as they turn out to be there, since a size may be corrupt.
bool append_bytes(std::string& text, const Memory& memory, uint64_t place, uint64_t size) {
  constexpr uint64_t kStep = 1 << 20;
  for (uint64_t done = 0; done < size && size <= UINT32_MAX;) {
    const uint64_t step = std::min(kStep, size - done);
    text.resize(text.size() + step);
    if (!memory.read_bytes(place + done, std::as_writable_bytes(std::span(text).last(step)))) return false;
    done += step;
  }
  return size <= UINT32_MAX;
}

class Snapshot {
 public:
  explicit Snapshot(const ProcessMemory& process) : memory_(process), pid_(process.pid()) {}
  Snapshot(const CoreMemory& core, std::vector<std::string> binaries)
      : memory_(core), core_(&core), binaries_(std::move(binaries)) {}

  SnapshotFacts write(const std::string& output) && {
    for (const runtime::Anchor& anchor : find_anchors(memory_)) add_runtime(anchor);
    if (!start_) {
      throw std::runtime_error(
          memory_.name() +
          (under_record_ ? (core_ != nullptr
                                ? " ran under `calltape record`, which got its events; they are in that tape"
                                : " runs under a `calltape record` that cannot be reached from here; enter "
                                  "its container")
                         : " has recorded nothing since it was forked"));
    }
    const ClockReading end = core_ != nullptr ? end_of_core() : runtime::read_clocks();
    replace_tape(output, [&](TapeWriter& writer) {
      writer.begin();
      TapeOutput tape(writer);
      tape.add_clock(*start_);
      tape.add_clock(end);
      for (proto::Packet& packet : packets_) tape.add_packet(std::move(packet));
      for (EventBatch& chunk : chunks_) tape.add_events(std::move(chunk));
      tape.finish(whole_);
    });
    return {output, std::move(warnings_)};
  }

 private:
  [[noreturn]] void fail() const {
    throw std::runtime_error(
        memory_.name() +
        (core_ != nullptr
             ? " lacks the recorder's memory, or that is corrupt"
             : " has ended, has started another program, or has corrupted the recorder's memory"));
  }

  template <typename T>
  T get(const T* remote) const {
    const std::optional<T> value = memory_.read(remote);
    if (!value) fail();
    return *value;
  }

  [[nodiscard]] std::string get_text(std::string_view remote) const {
    std::string text(std::min(remote.size(), kLongestText), '\0');
    if (!memory_.read_bytes(reinterpret_cast<uintptr_t>(remote.data()),
                            std::as_writable_bytes(std::span(text))))
      fail();
    return text;
  }

  // These lists only grow, and at their front.
  template <typename Node, typename Visit>
  void for_each(const Node* first, size_t next_offset, Visit visit) const {
    std::set<const Node*> seen;
    for (const Node* node = first; node != nullptr;) {
      if (!seen.insert(node).second) fail();
      visit(node);
      node = get(reinterpret_cast<const Node* const*>(reinterpret_cast<uintptr_t>(node) + next_offset));
    }
  }

  // Events come first, so that all that they refer to is listed by the time it is read.
  void add_runtime(const runtime::Anchor& anchor) {
    const runtime::Settings settings = get(anchor.settings);
    runtime::Process process{};
    if (!memory_.read(anchor.process, process)) fail();
    under_record_ |= !settings.flight_recorder;
    if (!settings.flight_recorder || process.id == 0) return;

    // A second copy of the runtime has the same threads.
    if (!start_ && core_ != nullptr) core_->write_stacks(process.id, add_);
    if (!start_ && core_ == nullptr) write_live_stacks(pid_, process.id, add_);
    const uint64_t began = runtime::cpu::ticks();
    RingCopy rings = copy_rings(memory_, anchor, core_ == nullptr);
    const std::string command = get_text(settings.command);
    add_.process({process.id, process.pid, process.parent, command, settings.exact, true});
    add_modules(anchor, process.id);
    add_targets(anchor, process.id);
    add_.loss(runtime::LossCause::kNoMemory, process.lost_for_memory);
    add_.loss(runtime::LossCause::kOldThreads, rings.dropped_events);
    add_.switched_off(process.id, get(&anchor.switches->off_since));

    const ClockReading start = get(anchor.clocks_at_start);
    if (!start_ || start.ticks < start_->ticks) start_ = start;
    if (const ClockReading latest = get(anchor.latest_clocks); latest.ticks > latest_.ticks) latest_ = latest;
    add_.ending(process.id, core_ != nullptr ? ending_of_core(rings)
                                             : runtime::EndingFacts{0, std::nullopt, 0, began, true});
    for (EventBatch& chunk : rings.chunks) {
      chunk.process = process.id;
      chunks_.push_back(std::move(chunk));
    }
    if (rings.loss_is_estimated)
      warnings_.emplace_back(
          "A thread was dropping old events just then, so the count of lost events is an estimate.");
    if (rings.missed_threads != 0) {
      warnings_.push_back(fmt::format(
          "The events of {} threads are missing: their rings are corrupt{}.", rings.missed_threads,
          core_ != nullptr ? "" : ", or too small to copy while they run; raise CALLTAPE_RING"));
    }
    if (!rings.lists_are_whole)
      warnings_.emplace_back("The list of threads is corrupt, so some may be missing.");
    whole_ &= rings.missed_threads == 0 && rings.lists_are_whole;
  }

  void add_modules(const runtime::Anchor& anchor, uint64_t process) {
    for_each(get(anchor.first_module), offsetof(runtime::LoadedModule, next),
             [&](const runtime::LoadedModule* remote) {
               const runtime::LoadedModule module = get(remote);
               runtime::ImageFacts image = module.image;
               const std::string path = get_text(image.path);
               const std::string records = records_of(remote, image, path);
               const runtime::Bytes bytes = std::as_bytes(std::span(records));
               image.path = path;
               image.notes = bytes.subspan(image.sites.size());
               image.sites = bytes.first(image.sites.size());
               add_.image(image);
               add_.load(process, image.id, module.base);
             });
  }

  // The sites and then the notes: from memory if they are there, or else from a file that has the same.
  [[nodiscard]] std::string records_of(const runtime::LoadedModule* remote, const runtime::ImageFacts& image,
                                       const std::string& path) const {
    std::string records;
    const auto are_right = [&] {
      const runtime::Bytes bytes = std::as_bytes(std::span(records));
      const size_t split = image.sites.size();
      return bytes.size() >= split && bytes.size() - split == image.notes.size() &&
             runtime::image_id(bytes.first(split), bytes.subspan(split)) == image.id;
    };
    const auto from_memory = [&](const runtime::ImageFacts& facts) {
      records.clear();
      return append_bytes(records, memory_, address_of(facts.sites), image.sites.size()) &&
             append_bytes(records, memory_, address_of(facts.notes), image.notes.size()) && are_right();
    };
    // Unloading a library moves its records.
    if (from_memory(image) || from_memory(get(&remote->image))) return records;

    const uint64_t notes_address = image.sites_address + (address_of(image.notes) - address_of(image.sites));
    std::vector<std::string> candidates = binaries_;
    candidates.push_back(path);
    int error = 0;
    for (const std::string& candidate : candidates) {
      const std::unique_ptr<ElfFile> file = ElfFile::open(candidate, error);
      if (file == nullptr) continue;
      records =
          file->read(image.sites_address, image.sites.size()) + file->read(notes_address, image.notes.size());
      if (are_right()) return records;
    }
    throw std::runtime_error(fmt::format(
        "the names of the functions are in {}, {}; name the file that the process ran with --binary", path,
        error != 0 ? std::string("which cannot be read: ") + std::strerror(error)
                   : "which has changed since"));
  }

  void add_targets(const runtime::Anchor& anchor, uint64_t process) {
    for_each(get(anchor.first_target_file), offsetof(runtime::TargetFile, next),
             [&](const runtime::TargetFile* remote) {
               const runtime::TargetFile file = get(remote);
               const std::string path = get_text(file.path);
               for_each(file.targets, offsetof(runtime::UntracedTarget, next_in_file),
                        [&](const runtime::UntracedTarget* target) {
                          add_.target(process, runtime::target_of(get(&target->target.word)), path,
                                      file.fingerprint, get(&target->address_in_file), "");
                        });
             });
  }

  // A core does not say when it was taken, so it ends with the last reading of the clock.
  [[nodiscard]] runtime::EndingFacts ending_of_core(const RingCopy& rings) const {
    runtime::EndingFacts ending{0, std::nullopt, core_->signal(), latest_.ticks, core_->signal() == 0};
    for (const EventBatch& chunk : rings.chunks) {
      // Of the threads that had this tid, the last.
      if (ending.signal != 0 && chunk.header.tid == core_->signalled_tid())
        ending.thread = std::max(ending.thread, chunk.header.thread);
      ending.ticks = std::max(ending.ticks, last_stamp(chunk.words, 0));
    }
    return ending;
  }

  ClockReading end_of_core() {
    if (latest_.ticks > start_->ticks && latest_.monotonic_ns > start_->monotonic_ns + kShortestCalibrationNs)
      return latest_;
    const ClockReading before = runtime::read_clocks();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const ClockReading after = runtime::read_clocks();
    const uint64_t ticks = after.ticks - before.ticks;
    const uint64_t ns = after.monotonic_ns - before.monotonic_ns;
    // The process's own two readings tell whether it ran on a processor like this one.
    const double own_rate = static_cast<double>(latest_.monotonic_ns - start_->monotonic_ns) /
                            static_cast<double>(latest_.ticks - start_->ticks);
    const double ratio = own_rate * static_cast<double>(ticks) / static_cast<double>(ns);
    if (latest_.ticks <= start_->ticks) {
      warnings_.emplace_back(
          "The core does not tell the speed of its clock, so times assume that of this machine.");
    } else if (ratio < 0.98 || ratio > 1.02) {
      return latest_;
    }
    return {start_->ticks + ticks, start_->monotonic_ns + ns, start_->unix_ns + ns};
  }

  const Memory& memory_;
  const CoreMemory* core_ = nullptr;  // The memory itself, if that is a core file.
  pid_t pid_ = 0;                     // If it is not.
  std::vector<std::string> binaries_;
  std::vector<proto::Packet> packets_;
  PacketDecoder add_ = collect_into(packets_);
  std::vector<EventBatch> chunks_;
  std::optional<ClockReading> start_;
  ClockReading latest_{};
  std::vector<std::string> warnings_;
  bool under_record_ = false;
  bool whole_ = true;
};

}  // namespace

SnapshotFacts snapshot_flight_recorder(const ProcessMemory& process, const std::string& output) {
  return Snapshot(process).write(output);
}

SnapshotFacts snapshot_flight_recorder(const CoreMemory& core, const std::vector<std::string>& binaries,
                                       const std::string& output) {
  return Snapshot(core, binaries).write(output);
}

}  // namespace calltape
