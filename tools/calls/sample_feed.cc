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

}  // namespace

SampleIndex::SampleIndex(const TapeIndex& index, Sites& sites, Catalog& catalog) : index_(index) {
  std::vector<bool> has_processes(index.parts.size());
  for (const ProcessEntry& process : index.processes) has_processes[process.part] = true;
  bool some_unsampled = false;
  for (uint32_t number = 0; number < index.parts.size(); ++number) {
    const Part& part = index.parts[number];
    some_unsampled |= has_processes[number] && !part.sampling;
    if (!has_processes[number] || !part.sampling) continue;
    add_totals(part, catalog.sampling);
    for (const proto::SampledCode& code : part.sampled_code)
      functions_[{number, code.id()}] = sites.sampled_function(code);
    add_threads(number, catalog);
  }
  catalog.sampling.incomplete |= some_unsampled && catalog.sampling.period_ns != 0;
  catalog.sampling.has_samples = !threads_.empty();
  if (threads_.empty()) return;
  kernel = sites.untraced_function("(kernel)");
  missing_frames = sites.untraced_function("(frames left out)");
  unknown_ = sites.sampled_function({});
}

// Tids are reused, and an exec keeps its own. So samples belong to the first thread that began after theirs
// did.
void SampleIndex::add_threads(uint32_t part, Catalog& catalog) {
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, ThreadId> threads;  // By pid, tid and first ticks.
  std::map<std::pair<uint32_t, uint64_t>, ProcessId> processes;          // By pid and first ticks.
  for (ThreadId id = 0; id < index_.threads.size(); ++id) {
    const ThreadEntry& thread = index_.threads[id];
    const ProcessEntry& process = index_.processes[thread.process];
    if (process.part != part) continue;
    threads[{process.facts.pid(), thread.tid, thread.first_ticks}] = id;
    processes[{process.facts.pid(), thread.first_ticks}] = thread.process;
  }
  for (const auto& [key, sampled] : index_.parts[part].sampled_threads) {
    const auto [pid, tid, since_ticks] = key;
    ThreadId id = catalog.threads.size();
    if (const auto next = threads.lower_bound(key);
        next != threads.end() && get<0>(next->first) == pid && get<1>(next->first) == tid) {
      id = next->second;
    } else {
      auto process = processes.upper_bound({pid, since_ticks});
      if (process != processes.begin() && std::prev(process)->first.first == pid) --process;
      if (process == processes.end() || process->first.first != pid) continue;
      // Without events, nothing says when its process was recording.
      const std::optional<proto::SwitchedOff>& switched = index_.processes[process->second].switched_off;
      if (switched && switched->ticks() != 0) continue;
      Thread& thread = catalog.threads.emplace_back();
      thread.process = process->second;
      thread.tid = tid;
      thread.name = sampled.name;
    }
    threads_[id].part = part;
    std::ranges::copy(sampled.offsets, back_inserter(threads_[id].offsets));
  }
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
