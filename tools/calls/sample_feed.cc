#include "tools/calls/sample_feed.h"

#include <algorithm>
#include <map>

namespace calltape {
namespace {

int64_t period_of(const Part& part) {
  return static_cast<int64_t>(std::clamp<uint64_t>(part.sampling->period_ns(), 1, std::nano::den));
}

// Stays far from overflow, whatever a damaged tape says.
void add_time(int64_t& sum_ns, uint64_t count, int64_t each_ns) {
  sum_ns = static_cast<int64_t>(
      std::min(static_cast<double>(sum_ns) + static_cast<double>(count) * static_cast<double>(each_ns),
               TickScale::kLatestNs));
}

void add_totals(const Part& part, Sampling& sampling) {
  const proto::Sampling& totals = *part.sampling;
  sampling.period_ns = std::max(sampling.period_ns, period_of(part));
  sampling.sees_kernel &= totals.sees_kernel();
  sampling.incomplete |= totals.some_dropped();
  sampling.lost += totals.lost();
  add_time(sampling.on_cpu_ns, totals.on_cpu_ns(), 1);
  add_time(sampling.sampled_ns, totals.in_traced_programs(), period_of(part));
  add_time(sampling.other_programs_ns, totals.in_other_programs(), period_of(part));
}

// Tells whose thread a sampled one is.
class Owners {
 public:
  Owners(const TapeIndex& index, const ThreadsByTid& tids) : index_(index), tids_(tids) {
    for (const ThreadEntry& thread : index.threads) {
      const ProcessEntry& process = index.processes[thread.process];
      processes_[{process.part, process.facts.pid()}][thread.first_ticks] = thread.process;
    }
  }

  // The first holder of its tid whose events began after it did, or else a new thread without events. kNone
  // if its samples do not count.
  ThreadId find_or_add(uint32_t part, std::tuple<uint32_t, uint32_t, uint64_t> key, const std::string& name,
                       Catalog& catalog) const {
    const auto [pid, tid, since_ticks] = key;
    const std::span<const ThreadsByTid::Holder> holders = tids_.holders(part, tid);
    const auto holder =
        std::ranges::lower_bound(holders, since_ticks, {}, &ThreadsByTid::Holder::first_ticks);
    if (holder != holders.end() &&
        index_.processes[index_.threads[holder->thread].process].facts.pid() == pid)
      return holder->thread;

    const auto with_pid = processes_.find({part, pid});
    if (with_pid == processes_.end()) return kNone;
    auto process = with_pid->second.upper_bound(since_ticks);
    if (process != with_pid->second.begin()) --process;
    // Without events, nothing says when its process was recording.
    const std::optional<proto::SwitchedOff>& switched = index_.processes[process->second].switched_off;
    if (switched && switched->ticks() != 0) return kNone;
    Thread& thread = catalog.threads.emplace_back();
    thread.process = process->second;
    thread.tid = tid;
    thread.name = name;
    return catalog.threads.size() - 1;
  }

 private:
  const TapeIndex& index_;
  const ThreadsByTid& tids_;
  // By part and pid, and then by the first ticks of each of their threads.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::map<uint64_t, ProcessId>> processes_;
};

}  // namespace

SampleIndex::SampleIndex(const TapeIndex& index, const ThreadsByTid& tids, Sites& sites, Catalog& catalog)
    : index_(index) {
  std::vector<bool> has_processes(index.parts.size());
  for (const ProcessEntry& process : index.processes) has_processes[process.part] = true;
  bool some_unsampled = false;
  std::optional<Owners> owners;
  for (uint32_t number = 0; number < index.parts.size(); ++number) {
    const Part& part = index.parts[number];
    some_unsampled |= has_processes[number] && !part.sampling;
    if (!has_processes[number] || !part.sampling) continue;
    add_totals(part, catalog.sampling);
    for (const proto::SampledCode& code : part.sampled_code)
      functions_[{number, code.id()}] = sites.sampled_function(code);
    if (!owners) owners.emplace(index, tids);
    for (const auto& [key, sampled] : part.sampled_threads) {
      const ThreadId id = owners->find_or_add(number, key, sampled.name, catalog);
      if (id == kNone) continue;
      threads_[id].part = number;
      std::ranges::copy(sampled.offsets, back_inserter(threads_[id].offsets));
    }
  }
  catalog.sampling.incomplete |= some_unsampled && catalog.sampling.period_ns != 0;
  catalog.sampling.has_samples = !threads_.empty();
  if (threads_.empty()) return;
  kernel = sites.untraced_function("(kernel)");
  missing_frames = sites.untraced_function("(frames left out)");
  unknown_ = sites.sampled_function({});
}

SampleFeed::SampleFeed(const SampleIndex& index, ThreadId thread, const TickScale& scale)
    : index_(index), thread_(index.threads_.at(thread)), scale_(scale) {
  advance();
}

StoredSample SampleFeed::take() {
  StoredSample sample = next_;
  advance();
  return sample;
}

void SampleFeed::advance() {
  while (samples_read_ == packet_.samples().samples_size()) {
    if (packets_read_ == thread_.offsets.size()) {
      next_.time_ns = INT64_MAX;
      return;
    }
    if (!index_.index_.parts[thread_.part].file->read(thread_.offsets[packets_read_++], packet_))
      packet_.Clear();
    samples_read_ = 0;
    ticks_ = 0;
  }
  const proto::Samples::Sample& sample = packet_.samples().samples(samples_read_++);
  ticks_ += sample.step();
  next_.time_ns = std::max(next_.time_ns, scale_.ns(ticks_ & runtime::kTickMask));
  constexpr uint32_t kMostPeriods = 64;  // Keeps sums from overflowing.
  next_.cpu_ns =
      period_of(index_.index_.parts[thread_.part]) * (std::min(sample.more_periods(), kMostPeriods) + 1);
  next_.in_hooks = sample.in_hooks();
  next_.in_kernel = sample.in_kernel();
  next_.cut = sample.cut();
  // No stack copy holds more, and each further sample could share them all at no cost to the tape.
  constexpr size_t kMostFrames = 4096;
  next_.frames.resize(std::min<size_t>(sample.shared(), next_.frames.size()));
  uint32_t address = 0;
  for (int at = 0;
       at < std::min(sample.codes_size(), sample.frame_steps_size()) && next_.frames.size() < kMostFrames;
       ++at) {
    const auto function = index_.functions_.find({thread_.part, sample.codes(at)});
    address += sample.frame_steps(at);
    next_.frames.push_back({function != index_.functions_.end() ? function->second : index_.unknown_,
                            sample.frame_steps(at) != 0 ? address : 0});
  }
}

}  // namespace calltape
