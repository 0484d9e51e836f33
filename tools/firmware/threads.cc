#include "tools/firmware/threads.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace calltape::firmware {
namespace {

using proto::Scheduling;

// Cortex-M's, by number. Those of devices follow.
constexpr std::array<std::string_view, 16> kExceptions = {
    "", "Reset", "NMI", "HardFault", "MemManage",    "BusFault", "UsageFault", "SecureFault",
    "", "",      "",    "SVCall",    "DebugMonitor", "",         "PendSV",     "SysTick"};
constexpr uint32_t kFirstFault = 3;
constexpr uint32_t kLastFault = 7;

}  // namespace

void Threads::learn(const Send& send) {
  ++sends_;
  if (send.summary) facts_ = send.summary->facts;
  for (const TaskName& entry : send.names) {
    const auto* text = reinterpret_cast<const char*>(entry.name);
    if (entry.task != 0 && *text != 0)
      names_[entry.task] = std::string(text, strnlen(text, sizeof entry.name));
  }
}

Threads::Cpu& Threads::cpu_of(const Entry& entry) {
  cpus_.resize(std::max<size_t>(cpus_.size(), entry.cpu + 1));
  return cpus_[entry.cpu];
}

std::string Threads::default_name(Key key) const {
  if (key.task != 0) return fmt::format("task {:#x}", key.task);
  std::string name = "main";
  if (key.interrupt != 0 && facts_.cortex_m == 0) {
    name = fmt::format("interrupt {}", key.interrupt - 1);
  } else if (key.interrupt >= kExceptions.size()) {
    name = fmt::format("IRQ {}", key.interrupt - kExceptions.size());
  } else if (key.interrupt != 0) {
    name = kExceptions.at(key.interrupt);
  }
  return facts_.cpus > 1 ? fmt::format("{}/{}", name, key.cpu) : name;
}

Threads::Thread& Threads::thread_for(Key key) {
  if (key.task != 0) key.cpu = 0;
  if (const auto known = threads_.find(key); known != threads_.end()) return known->second;
  Thread& thread =
      threads_.emplace(key, Thread{{tape_, process_, key == Key{} ? kMainTid : ++last_tid_}, key})
          .first->second;
  const auto named = names_.find(key.task);
  thread.writer.name = named != names_.end() ? named->second : default_name(key);
  if (named != names_.end()) thread.named_in_send = sends_;
  return thread;
}

bool Threads::is_running(const Thread& thread) const {
  return std::ranges::any_of(cpus_, [&](const Cpu& cpu) {
    return cpu.task == &thread || std::ranges::count(cpu.handlers, &thread, &Handler::thread) != 0;
  });
}

bool Threads::has_missed_events(const Thread& thread) const {
  if (thread.key.task != 0) return thread.gaps != gaps_ || open_gaps_ != 0;
  return thread.gaps != cpus_[thread.key.cpu].gaps || cpus_[thread.key.cpu].in_gap;
}

void Threads::catch_up(Thread& thread, uint64_t ticks) {
  if (thread.writer.latest_ticks() != 0 && !thread.writer.deleted && has_missed_events(thread))
    thread.writer.skip(ticks);
}

void Threads::start(Thread& thread, uint32_t cpu, uint64_t ticks) {
  thread.writer.deleted = false;  // It has not ended after all, or its number has a new owner.
  if (has_missed_events(thread)) thread.writer.skip(ticks);
  thread.writer.advance(ticks);
  thread.writer.schedule(Scheduling::RUNS, cpu);
}

void Threads::stop(Thread& thread, Scheduling::Change why, uint32_t cpu, uint64_t ticks) {
  // While it ran here, it ran nowhere else.
  thread.gaps = thread.key.task != 0 ? gaps_ : cpus_[cpu].gaps;
  thread.writer.advance(ticks);
  thread.writer.schedule(why, cpu);
}

void Threads::start_innermost(Cpu& cpu, uint32_t number, uint64_t ticks) {
  if (cpu.handlers.empty() && cpu.task == nullptr) return;
  Thread& thread = innermost(cpu);
  if (!cpu.handlers.empty()) cpu.handlers.back().latest_ticks = ticks;
  if (cpu.handlers.empty() && !std::exchange(cpu.task_has_run, true)) return start(thread, number, ticks);
  thread.writer.advance(ticks);
  thread.writer.schedule(Scheduling::RUNS, number);
}

// It ended with its last record, as far as anyone knows.
void Threads::end_handler(Cpu& cpu, uint32_t number) {
  const Handler handler = cpu.handlers.back();
  cpu.handlers.pop_back();
  stop(*handler.thread, Scheduling::BLOCKS, number, handler.latest_ticks);
  // The reader would take the call to last until the next interrupt. Without a stamp, this end is an
  // estimate.
  if (handler.missing_exit != 0) handler.thread->writer.put(handler.missing_exit);
  start_innermost(cpu, number, handler.latest_ticks);
}

void Threads::switch_task(Cpu& cpu, const Entry& entry) {
  const bool preempted = entry.type == kTask && entry.argument != 0;
  if (cpu.task != nullptr && cpu.task_has_run)
    stop(*cpu.task, preempted ? Scheduling::PREEMPTED : Scheduling::BLOCKS, entry.cpu, entry.ticks);
  cpu.task = &thread_for({entry.task, 0, entry.cpu});
  cpu.task_has_run = false;
  if (cpu.handlers.empty() && entry.interrupt == 0) start_innermost(cpu, entry.cpu, entry.ticks);
}

ThreadWriter& Threads::run(const Entry& entry) {
  Cpu& cpu = cpu_of(entry);
  std::vector<Handler>& handlers = cpu.handlers;
  const auto is_own = [&](const Handler& handler) {
    return handler.thread->key.interrupt == entry.interrupt;
  };
  const auto has_ended = [&] {
    if (is_own(handlers.back())) return handlers.back().may_be_over() && entry.ticks != cpu.ticks;
    return entry.interrupt == 0 || handlers.back().may_be_over() || std::ranges::any_of(handlers, is_own);
  };
  while (!handlers.empty() && has_ended()) end_handler(cpu, entry.cpu);

  if (entry.interrupt != 0 && (handlers.empty() || !is_own(handlers.back()))) {
    Thread* interrupted = !handlers.empty() ? handlers.back().thread : cpu.task_has_run ? cpu.task : nullptr;
    if (interrupted != nullptr) stop(*interrupted, Scheduling::INTERRUPTED, entry.cpu, entry.ticks);
    start(*handlers.emplace_back(Handler{&thread_for({0, entry.interrupt, entry.cpu})}).thread, entry.cpu,
          entry.ticks);
  }
  if (cpu.task == nullptr || cpu.task->key.task != entry.task) switch_task(cpu, entry);
  cpu.ticks = entry.ticks;
  if (!handlers.empty()) handlers.back().latest_ticks = entry.ticks;

  Thread& thread = innermost(cpu);
  thread.writer.flush_if_full();
  thread.writer.advance(entry.ticks);
  if (std::exchange(thread.pauses, pauses_) != pauses_)
    thread.writer.put_stamped(runtime::note_word(runtime::Note::kResumed, 0));
  return thread.writer;
}

void Threads::note_event(const Entry& entry, const Program::Site& site) {
  if (entry.interrupt == 0) return;
  Handler& handler = cpu_of(entry).handlers.back();
  if (handler.frame && entry.argument < *handler.frame) return;
  handler.frame = entry.argument;
  const bool out = site.kind == abi::SiteKind::kOut;
  if (site.kind == abi::SiteKind::kTail || (out && (site.flags & abi::kBriefTail) != 0)) {
    handler.missing_exit =
        runtime::event_word(site.exit_id, uintptr_t{entry.argument} << runtime::kFrameShift);
  } else if (!out && site.kind != abi::SiteKind::kIndirect) {
    handler.missing_exit = 0;
  }
  if (site.kind == abi::SiteKind::kExit || (out && handler.missing_exit != 0)) handler.frame.reset();
}

void Threads::note_untraced_target(const Entry& entry) {
  if (entry.interrupt == 0) return;
  Handler& handler = cpu_of(entry).handlers.back();
  if (handler.missing_exit != 0) handler.frame.reset();
}

void Threads::announce_handler(const Entry& entry) {
  if (entry.interrupt == 0) return;
  uint32_t& announced = cpu_of(entry).handlers.back().announced;
  if (entry.type == kHandlerBegins) ++announced;
  if (entry.type == kHandlerEnds && announced != 0) --announced;
}

ThreadWriter& Threads::at_fault(const Entry& entry) {
  ThreadWriter& running = this->running(entry);
  if (facts_.cortex_m == 0 || entry.interrupt < kFirstFault || entry.interrupt > kLastFault) return running;
  Cpu& cpu = cpu_of(entry);
  ThreadWriter& beneath = (cpu.handlers.size() > 1 ? cpu.handlers.end()[-2].thread : cpu.task)->writer;
  return beneath.latest_ticks() != 0 ? beneath : running;
}

void Threads::name_task(const Entry& entry, std::string name) {
  const auto old = threads_.find({entry.data, 0, 0});
  const bool created = entry.type == kCreated && entry.data != 0;
  if (created && old != threads_.end() && !is_running(old->second)) {
    // The table that was sent has only the name of the number's latest owner.
    if (old->second.named_in_send == sends_) old->second.writer.name = default_name(old->first);
    delete_task(entry);  // Unless that was recorded.
    old->second.writer.finish();
    threads_.erase(old);
  }
  Thread& thread = thread_for({entry.data, 0, entry.cpu});
  thread.writer.name = name.empty() ? default_name(thread.key) : std::move(name);
  thread.named_in_send.reset();
  if (!created) return;
  thread.gaps = gaps_;
  thread.pauses = pauses_;
}

void Threads::delete_task(const Entry& entry) {
  const auto found = threads_.find({entry.data, 0, 0});
  if (entry.data == 0 || found == threads_.end() || found->second.writer.deleted) return;
  Thread& thread = found->second;
  if (!is_running(thread)) catch_up(thread, entry.ticks);
  if (thread.writer.latest_ticks() != 0) thread.writer.advance(entry.ticks);
  thread.writer.deleted = true;
}

void Threads::lose_sight(const Entry& entry) {
  Cpu& cpu = cpu_of(entry);
  while (!cpu.handlers.empty() && cpu.handlers.back().may_be_over()) end_handler(cpu, entry.cpu);
  for (const Handler& handler : cpu.handlers)
    stop(*handler.thread, Scheduling::UNKNOWN, entry.cpu, cpu.ticks);
  if (cpu.task_has_run) stop(*cpu.task, Scheduling::UNKNOWN, entry.cpu, cpu.ticks);
  // Any other may run unseen from here on.
  for (auto& [key, thread] : threads_) {
    if (thread.writer.is_waiting() && !thread.writer.deleted &&
        (key.task != 0 ? !is_running(thread) : key.cpu == entry.cpu)) {
      thread.writer.advance(cpu.ticks);
      thread.writer.schedule(Scheduling::UNKNOWN, entry.cpu);
    }
  }
  cpu.handlers.clear();
  cpu.task = nullptr;
  cpu.task_has_run = false;
}

void Threads::begin_gap(const Entry& entry) {
  lose_sight(entry);
  cpu_of(entry).in_gap = true;
  ++open_gaps_;
}

void Threads::end_gap(const Entry& entry) {
  cpu_of(entry).in_gap = false;
  ++cpu_of(entry).gaps;
  --open_gaps_;
  ++gaps_;
}

void Threads::resume(const Entry& entry) {
  lose_sight(entry);
  if (std::exchange(switches_, entry.argument) != entry.argument) ++pauses_;
}

void Threads::finish(uint64_t ticks) {
  for (uint32_t number = 0; number < cpus_.size(); ++number) {
    Cpu& cpu = cpus_[number];
    while (!cpu.handlers.empty() && cpu.handlers.back().may_be_over()) end_handler(cpu, number);
    if (!cpu.task_has_run) cpu.task = nullptr;
  }
  for (auto& [key, thread] : threads_) {
    if (is_running(thread)) {
      thread.writer.deleted = false;  // It did not get to its end.
    } else {
      catch_up(thread, ticks);
    }
    thread.writer.finish();
  }
}

}  // namespace calltape::firmware
