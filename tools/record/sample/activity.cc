#include "tools/record/sample/activity.h"

#include <algorithm>
#include <ranges>

namespace calltape {
namespace {

using Change = ThreadActivity::Change;
using Frame = ThreadActivity::Frame;
using Sample = ThreadActivity::Sample;

template <typename Item>
std::span<const Item> within(const std::vector<Item>& items, TickSpan span) {
  return {std::ranges::lower_bound(items, span.from, {}, &Item::ticks),
          std::ranges::upper_bound(items, span.to, {}, &Item::ticks)};
}

void add_sample(const Sample& sample, const Sample& previous, proto::Samples::Sample& out) {
  out.set_step(sample.ticks - previous.ticks);
  out.set_more_periods(sample.periods - 1);
  out.set_in_hooks(sample.in_hooks);
  out.set_in_kernel(sample.in_kernel);
  out.set_cut(sample.cut);
  const auto first_new = std::ranges::mismatch(sample.frames, previous.frames).in1;
  out.set_shared(first_new - sample.frames.begin());
  uint32_t address = 0;
  for (const Frame& frame : std::span(first_new, sample.frames.end())) {
    out.add_codes(frame.code);
    if (frame.address != 0) {
      out.add_frame_steps(static_cast<int32_t>(frame.address - std::exchange(address, frame.address)));
    } else {
      out.add_frame_steps(0);
    }
  }
}

}  // namespace

void write_samples(const ThreadActivity& activity, std::span<const TickSpan> spans,
                   const PacketHandler& write) {
  proto::Packet packet;
  proto::Samples& samples = *packet.mutable_samples();
  const Sample none;
  const Sample* previous = &none;
  for (const TickSpan span : spans) {
    for (const Sample& sample : within(activity.samples, span))
      add_sample(sample, *std::exchange(previous, &sample), *samples.add_samples());
  }
  if (samples.samples().empty()) return;
  samples.set_pid(activity.pid);
  samples.set_tid(activity.tid);
  samples.set_since_ticks(activity.since_ticks);
  samples.set_thread_name(activity.name);
  write(std::move(packet));
}

void write_changes(const ThreadActivity& activity, std::span<const TickSpan> spans, uint64_t next_ticks,
                   const PacketHandler& write) {
  proto::Packet packet;
  proto::Scheduling& scheduling = *packet.mutable_scheduling();
  uint64_t latest = 0;
  const auto add = [&](uint64_t ticks, proto::Scheduling::Change change, uint32_t cpu) {
    scheduling.add_steps(ticks - std::exchange(latest, ticks));
    scheduling.add_changes(change);
    scheduling.add_cpus(cpu);
  };
  const uint64_t valid_from = activity.span().from;
  for (const TickSpan span : spans) {
    if (span.to < valid_from || span.from >= next_ticks) continue;
    const std::span changes = within(activity.changes, span);
    const std::optional<Change> state =
        changes.data() != activity.changes.data() ? changes.data()[-1] : activity.before;
    if (state && span.from >= valid_from) add(span.from, state->change, state->cpu);
    for (const Change& change : changes) add(change.ticks, change.change, change.cpu);
    if (span.to < next_ticks) add(span.to, proto::Scheduling::UNKNOWN, 0);
  }
  if (scheduling.steps().empty()) return;
  scheduling.set_tid(activity.tid);
  write(std::move(packet));
}

void ThreadActivity::drop_after(uint64_t ticks) {
  std::erase_if(samples, [ticks](const Sample& sample) { return sample.ticks > ticks; });
  std::erase_if(changes, [ticks](const Change& change) { return change.ticks > ticks; });
  if (!changes.empty() || (before && before->ticks <= ticks))
    changes.push_back({ticks, proto::Scheduling::UNKNOWN, 0});
}

void ThreadActivity::repeat_state() {
  if (before && (changes.empty() || span().from < changes.front().ticks))
    changes.insert(changes.begin(), {span().from, before->change, before->cpu});
}

TickSpan ThreadActivity::span() const {
  TickSpan span{UINT64_MAX, 0};
  if (!samples.empty()) span = {samples.front().ticks, samples.back().ticks};
  if (changes.empty()) return span;
  return {std::min(span.from, changes.front().ticks), std::max(span.to, changes.back().ticks)};
}

uint64_t ThreadActivity::bytes() const {
  constexpr uint64_t kOverhead = 128;
  uint64_t sum = kOverhead + sizeof *this + changes.capacity() * sizeof(Change);
  for (const Sample& sample : samples) sum += 2 * sizeof sample + sample.frames.capacity() * sizeof(Frame);
  return sum;
}

void write_code(const std::vector<proto::SampledCode>& code, const PacketHandler& write) {
  for (const proto::SampledCode& function : code) {
    proto::Packet packet;
    *packet.mutable_sampled_code() = function;
    write(std::move(packet));
  }
}

void write_totals(const proto::Sampling& totals, const PacketHandler& write) {
  proto::Packet packet;
  *packet.mutable_sampling() = totals;
  write(std::move(packet));
}

}  // namespace calltape
