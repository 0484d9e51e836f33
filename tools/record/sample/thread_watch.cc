#include "tools/record/sample/thread_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "runtime/port/linux/live_process.h"

namespace calltape {
namespace {

using proto::Scheduling;

struct ForkBody {
  uint32_t pid;
  uint32_t parent_pid;
  uint32_t tid;
  uint32_t parent_tid;
};

// A text follows each of these two.
struct NameBody {
  uint32_t pid;
  uint32_t tid;
};
struct MappingBody {
  uint32_t pid;
  uint32_t tid;
  uint64_t address;
  uint64_t size;
  uint64_t offset;
  uint8_t build_id_size;
  alignas(4) std::array<char, 20> build_id;
  uint32_t protection;
  uint32_t flags;
};

template <typename Body>
std::pair<Body, std::string> body_of(const PerfRecord& record) {
  Body body{};
  const size_t size = record.body.copy(reinterpret_cast<char*>(&body), sizeof body);
  return {body, record.body.c_str() + size};
}

// Nothing for code made at run time.
std::string file_of(std::string name) {
  const bool is_file = name.starts_with('/') && !name.starts_with("//");
  return is_file || name == "[vdso]" ? std::move(name) : std::string();
}

std::string folder_of(uint32_t pid, uint32_t tid) { return fmt::format("/proc/{}/task/{}", pid, tid); }

}  // namespace

void ThreadWatch::add(const PerfRecord& record) {
  latest_ticks_ = std::max(latest_ticks_, record.ticks);
  switch (record.type) {
    case PERF_RECORD_SAMPLE:
      return add_sample(record);
    case PERF_RECORD_SWITCH:
      if ((record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0)
        return change(thread_of(record), Scheduling::RUNS, record.cpu);
      return change(thread_of(record),
                    (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? Scheduling::PREEMPTED
                                                                             : Scheduling::BLOCKS,
                    record.cpu);
    case PERF_RECORD_FORK:
      return add_fork(record);
    case PERF_RECORD_EXIT:
      return end_thread(record.tid, Scheduling::BLOCKS, record.cpu);
    case PERF_RECORD_COMM:
      return add_name(record);
    case PERF_RECORD_MMAP2:
      return add_mapping(record);
    case PerfRecord::kLossBegins:
      return begin_loss();
    case PerfRecord::kLossEnds:
      --open_losses_;
      ++losses_;
      return;
    default:
      return;
  }
}

ThreadWatch::Thread& ThreadWatch::begin_thread(uint32_t pid, uint32_t tid, std::shared_ptr<Process> process) {
  end_thread(tid, Scheduling::UNKNOWN, 0);
  processes_[pid] = process;
  Thread& thread = threads_[tid];
  thread.process = std::move(process);
  thread.activity.pid = pid;
  thread.activity.tid = tid;
  thread.activity.since_ticks = latest_ticks_;
  return thread;
}

void ThreadWatch::end_thread(uint32_t tid, Scheduling::Change last, uint32_t cpu) {
  const auto entry = threads_.find(tid);
  if (entry == threads_.end()) return;
  Thread& thread = entry->second;
  thread.activity.is_last = true;
  change(thread, last, cpu);
  hand_over(thread);
  if (thread.process.use_count() == 1) processes_.erase(thread.activity.pid);
  threads_.erase(entry);
}

// One whose start was lost may have had events at any time before.
ThreadWatch::Thread& ThreadWatch::thread_of(const PerfRecord& record) {
  const auto entry = threads_.find(record.tid);
  if (entry != threads_.end() && entry->second.activity.pid == record.pid) return entry->second;
  std::shared_ptr<Process> process = processes_[record.pid].lock();
  if (process == nullptr) process = std::make_shared<Process>(Process{code_.empty_space()});
  Thread& thread = begin_thread(record.pid, record.tid, std::move(process));
  thread.activity.since_ticks = 0;
  return thread;
}

void ThreadWatch::hand_over(Thread& thread) {
  ThreadActivity& activity = thread.activity;
  if (activity.empty()) return;
  ThreadActivity next{activity.pid, activity.tid, activity.since_ticks, activity.name, thread.state, {}, {}};
  next.has_events = activity.has_events;
  finished_.push_back(std::exchange(activity, std::move(next)));
}

void ThreadWatch::change(Thread& thread, Scheduling::Change change, uint32_t cpu) {
  if (!thread.process->traced) return;
  if (open_losses_ != 0) change = Scheduling::UNKNOWN;
  const std::optional<ThreadActivity::Change>& state = thread.state;
  if (state && state->change == change && !thread.activity.is_last) return;
  if (state && state->change == Scheduling::RUNS) on_cpu_ticks_ += latest_ticks_ - state->ticks;
  thread.state = thread.activity.changes.emplace_back(ThreadActivity::Change{latest_ticks_, change, cpu});
}

void ThreadWatch::begin_loss() {
  ++open_losses_;
  std::vector<uint32_t> gone;  // Their ends were in an earlier loss.
  for (auto& [tid, thread] : threads_) {
    std::error_code error;
    if (std::exchange(thread.quiet_since_loss, true) &&
        !std::filesystem::exists(folder_of(thread.activity.pid, tid), error)) {
      gone.push_back(tid);
    }
    change(thread, Scheduling::UNKNOWN, 0);
  }
  for (const uint32_t tid : gone) end_thread(tid, Scheduling::UNKNOWN, 0);
}

void ThreadWatch::read_mappings(Process& process, const PerfRecord& record) {
  process.losses = losses_;
  for (const runtime::LiveProcess live(record.pid); const runtime::Region& region : live.regions) {
    if (!region.executable) continue;
    process.traced |= code_.map(process.space, {.begin = region.begin,
                                                .end = region.end,
                                                .file_offset = region.file_offset,
                                                .path = file_of(std::string(region.path))});
  }
}

void ThreadWatch::add_sample(const PerfRecord& record) {
  Thread& thread = thread_of(record);
  Process& process = *thread.process;
  thread.quiet_since_loss = false;
  if (process.losses != losses_) read_mappings(process, record);
  if (!process.traced) return totals_.set_in_other_programs(totals_.in_other_programs() + record.periods);
  totals_.set_in_traced_programs(totals_.in_traced_programs() + record.periods);
  change(thread, Scheduling::RUNS, record.cpu);
  ThreadActivity::Sample& sample =
      thread.activity.samples.emplace_back(code_.read_sample(process.space, record));
  sample.ticks = latest_ticks_;
  sample.periods = record.periods;
  thread.activity.has_events |= std::ranges::any_of(
      sample.frames, [](const ThreadActivity::Frame& frame) { return frame.address != 0; });
}

void ThreadWatch::add_fork(const PerfRecord& record) {
  const ForkBody body = body_of<ForkBody>(record).first;
  const Thread& parent = thread_of(record);
  std::string name = parent.activity.name;
  begin_thread(body.pid, body.tid,
               body.pid == body.parent_pid ? parent.process : std::make_shared<Process>(*parent.process))
      .activity.name = std::move(name);
}

void ThreadWatch::add_name(const PerfRecord& record) {
  auto [body, name] = body_of<NameBody>(record);
  if ((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    // A thread that makes an exec takes the tid of the first, and its own has no end.
    end_thread(body.tid, Scheduling::UNKNOWN, 0);
    if (const std::shared_ptr<Process> old = processes_[body.pid].lock()) {
      const auto left =
          std::ranges::find(threads_, old, [](const auto& entry) { return entry.second.process; });
      end_thread(left->first, Scheduling::UNKNOWN, 0);
    }
    begin_thread(body.pid, body.tid, std::make_shared<Process>(Process{code_.empty_space(), false, losses_}));
  }
  if (const auto thread = threads_.find(body.tid); thread != threads_.end())
    thread->second.activity.name = std::move(name);
}

void ThreadWatch::add_mapping(const PerfRecord& record) {
  const auto [body, path] = body_of<MappingBody>(record);
  const bool has_build_id = (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0;
  Thread& thread = thread_of(record);
  thread.process->traced |= code_.map(
      thread.process->space,
      {.begin = body.address,
       .end = body.address + body.size,
       .file_offset = body.offset,
       .path = file_of(path),
       .build_id = {body.build_id.data(),
                    has_build_id ? std::min<size_t>(body.build_id_size, body.build_id.size()) : 0}});
  change(thread, Scheduling::RUNS, record.cpu);
}

SamplingNews ThreadWatch::take_news() {
  for (auto& [tid, thread] : threads_) {
    if (thread.state && thread.state->change == Scheduling::RUNS)
      on_cpu_ticks_ += latest_ticks_ - std::exchange(thread.state->ticks, latest_ticks_);
    hand_over(thread);
  }
  return {code_.take_new(), std::exchange(finished_, {}), totals_};
}

}  // namespace calltape
