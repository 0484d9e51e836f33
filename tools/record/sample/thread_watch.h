// Follows the program's threads and their mappings through perf's records, and gathers their activity.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "tools/record/sample/activity.h"
#include "tools/record/sample/sampled_code.h"

namespace calltape {

// Only processes that have loaded traced code have any activity. The samples of the others are counted.
class ThreadWatch {
 public:
  // Records must come in order of time.
  void add(const PerfRecord& record);
  // Its totals are only the counts of samples.
  SamplingNews take_news();
  // That of the traced processes, as far as it is known.
  [[nodiscard]] uint64_t on_cpu_ticks() const { return on_cpu_ticks_; }

 private:
  struct Process {
    unwind::AddressSpace space;
    bool traced = false;
    uint64_t losses = 0;  // How many losses of records its mappings have been brought up to date for.
  };
  struct Thread {
    std::shared_ptr<Process> process;
    ThreadActivity activity;
    std::optional<ThreadActivity::Change> state;
    bool quiet_since_loss = false;
  };

  Thread& begin_thread(uint32_t pid, uint32_t tid, std::shared_ptr<Process> process);
  void end_thread(uint32_t tid, proto::Scheduling::Change last, uint32_t cpu);
  Thread& thread_of(const PerfRecord& record);
  void hand_over(Thread& thread);
  void change(Thread& thread, proto::Scheduling::Change change, uint32_t cpu);
  void begin_loss();
  void read_mappings(Process& process, const PerfRecord& record);
  void add_sample(const PerfRecord& record);
  void add_fork(const PerfRecord& record);
  void add_name(const PerfRecord& record);
  void add_mapping(const PerfRecord& record);

  SampledCode code_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_map<uint32_t, std::weak_ptr<Process>> processes_;
  std::vector<ThreadActivity> finished_;
  proto::Sampling totals_;
  uint64_t on_cpu_ticks_ = 0;
  uint64_t latest_ticks_ = 0;
  uint64_t losses_ = 0;
  uint32_t open_losses_ = 0;
};

}  // namespace calltape
