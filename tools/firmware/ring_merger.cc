#include "tools/firmware/ring_merger.h"

#include <algorithm>
#include <utility>

namespace calltape::firmware {
namespace {

// A halted processor may have written a long step and not yet counted it, which puts its past below 0.
constexpr uint64_t kTickBias = uint64_t{1} << 58;

uint64_t end_of(const Excerpt& excerpt) { return excerpt.stretch.taken - excerpt.stretch.later; }

Entry entry_of(const Record& record, const Context& context, uint32_t cpu) {
  Entry entry{context.ticks + kTickBias, cpu, context.task, context.interrupt, Entry::kEvent, record.data, 0};
  const uint32_t low = record.tag & (kOther - 1);
  if ((record.tag & kOther) == 0) {
    entry.argument = context.region << (kRegionShift - kFrameUnitShift) | low;
  } else {
    entry.type = low & ((1 << kArgumentShift) - 1);
    entry.argument = low >> kArgumentShift;
  }
  return entry;
}

}  // namespace

void RingMerger::add(Send send) {
  std::ranges::sort(send.excerpts, {}, end_of);
  for (const Excerpt& excerpt : send.excerpts) add_excerpt(excerpt);
  if (!send.summary) return;
  cpus_.resize(std::max<size_t>(cpus_.size(), std::min(send.summary->facts.cpus, kMostCpus)));
  const uint64_t ticks = send.summary->ticks + kTickBias;
  latest_ticks_ = std::max(latest_ticks_, ticks);
  pass_on(ticks);
}

void RingMerger::add_excerpt(const Excerpt& excerpt) {
  cpus_.resize(std::max<size_t>(cpus_.size(), excerpt.cpu + 1));
  Cpu& cpu = cpus_[excerpt.cpu];
  if (excerpt.stretch.taken >= cpu.newest.taken) cpu.newest = excerpt.stretch;
  const uint64_t end = end_of(excerpt);
  if (end <= cpu.next_record) return;
  // A snapshot repeats what was sent before it.
  const size_t count = std::min<uint64_t>(excerpt.records.size(), end - cpu.next_record);
  if (end - count != cpu.next_record) begin_gap(excerpt.cpu);
  cpu.next_record = end;

  std::vector<Entry> entries(count);
  Context context = excerpt.stretch.context;
  for (size_t back = 1; back <= count; ++back) {
    const Record& record = excerpt.records[excerpt.records.size() - back];
    entries[count - back] = entry_of(record, context, excerpt.cpu);
    undo(&record, &context);
  }
  for (Entry& entry : entries) {
    if (entry.type == kDropped) begin_gap(excerpt.cpu);
    if (entry.type == kDropped || entry.type == kTime || entry.type == kRegion || entry.type == kInterrupt)
      continue;
    entry.ticks = cpu.ticks = std::max(cpu.ticks, entry.ticks);
    if (std::exchange(cpu.in_gap, false))
      cpu.entries.push_back({cpu.ticks, excerpt.cpu, 0, 0, Entry::kGapEnds, 0, 0});
    cpu.entries.push_back(entry);
    if (entry.type == Entry::kEvent) ++cpu.events;
  }
  latest_ticks_ = std::max(latest_ticks_, cpu.ticks);
}

void RingMerger::begin_gap(uint32_t number) {
  Cpu& cpu = cpus_[number];
  cpu.had_gap = true;
  if (!std::exchange(cpu.in_gap, true))
    cpu.entries.push_back({cpu.ticks, number, 0, 0, Entry::kGapBegins, 0, 0});
}

void RingMerger::pass_on(uint64_t until_ticks) {
  // A coarse clock gives a task that moves the same time on both processors. The one that it leaves goes
  // first.
  const auto rank = [this](const Cpu& cpu) {
    const Entry& next = cpu.entries.front();
    const bool arrives = next.task != cpu.task && next.task != 0;
    return std::pair(next.ticks, arrives && std::ranges::count(cpus_, next.task, &Cpu::task) != 0);
  };
  while (true) {
    Cpu* first = nullptr;
    for (Cpu& cpu : cpus_) {
      if (!cpu.entries.empty() && (first == nullptr || rank(cpu) < rank(*first))) first = &cpu;
    }
    if (first == nullptr || (cpus_.size() > 1 && first->entries.front().ticks >= until_ticks)) return;
    first->task = first->entries.front().task;
    take_(first->entries.front());
    first->entries.pop_front();
  }
}

void RingMerger::finish() {
  for (uint32_t number = 0; number < cpus_.size(); ++number) {
    const Cpu& cpu = cpus_[number];
    if (cpu.next_record < cpu.newest.taken || cpu.newest.context.dropping != 0) begin_gap(number);
  }
  pass_on(UINT64_MAX);
}

bool RingMerger::had_gap() const { return std::ranges::any_of(cpus_, &Cpu::had_gap); }

// Without a gap the counts can differ only because the debugger has stopped a hook between two of them.
uint64_t RingMerger::lost_events() const {
  uint64_t lost = 0;
  for (const Cpu& cpu : cpus_)
    lost += cpu.had_gap ? cpu.newest.events - std::min(cpu.newest.events, cpu.events) : 0;
  return lost;
}

uint64_t RingMerger::refused_events() const {
  uint64_t refused = 0;
  for (const Cpu& cpu : cpus_) refused += cpu.newest.refused;
  return refused;
}

}  // namespace calltape::firmware
