// The kernel's side of sampling: perf events on a process and its descendants, and the rings that they fill.
#pragma once

#include <linux/perf_event.h>
#include <poll.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/core/packet_writer.h"
#include "tools/unwind/registers.h"

namespace calltape {

inline constexpr unwind::Processor kOwnProcessor = runtime::kThisProcessor.machine;

struct PerfRecord {
  // Besides the kernel's types. Records other than samples may be missing between these two.
  static constexpr uint32_t kLossBegins = 1000;
  static constexpr uint32_t kLossEnds = 1001;

  uint64_t ticks = 0;
  uint32_t type = 0;
  uint16_t misc = 0;
  uint32_t cpu = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t periods = 0;  // That a sample stands for.
  // What is particular to its type; see perf_event_open(2). A sample has its registers and its stack.
  std::string body;
};

class PerfRings {
 public:
  struct Request {
    pid_t pid;
    uint64_t period_ns;
    // The timer is stopped and set again at each context switch, which takes microseconds in a virtual
    // machine unless the kernel's own tick comes first. So a longer period may serve while switches are
    // frequent.
    bool may_slow_down;
  };

  // Throws std::system_error if the kernel refuses.
  explicit PerfRings(const Request& request);
  ~PerfRings();

  // Until a ring is filling up, stop_waiting() has been called, or the time is over.
  void wait(int milliseconds);
  void stop_waiting() const;

  // Empties the rings, in no order. Returns a time up to which the cause of each record has come too.
  uint64_t collect(std::vector<PerfRecord>& records);

  [[nodiscard]] bool sees_kernel() const { return sees_kernel_; }
  [[nodiscard]] uint64_t lost_samples() const;

 private:
  class Ring;

  void open_rings(bool is_modern, size_t sample_bytes);
  void choose_timer(uint64_t now_ns);

  Request request_;
  std::vector<std::unique_ptr<Ring>> rings_;
  std::vector<pollfd> waited_for_;
  int stop_ = -1;  // An eventfd.
  bool sees_kernel_ = true;
  bool is_slow_ = false;
  uint64_t counting_since_ns_ = 0;  // The rings' context switches.
  runtime::ClockReading base_;  // Earlier than the records to come, by enough to give the length of a tick.
  runtime::ClockReading next_base_;
};

}  // namespace calltape
