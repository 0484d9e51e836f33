#include "tools/record/sample/sampler.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>

#include "runtime/port/linux/system.h"
#include "tools/record/sample/perf_rings.h"
#include "tools/record/sample/thread_watch.h"
#include "tools/record/tell_user.h"

namespace calltape {
namespace {

using namespace std::chrono_literals;

// Short, since a program may soon remove the files that it has loaded.
constexpr int kCollectingMs = 20;
constexpr auto kNewsInterval = 250ms;
// Beyond this the rings are left to fill, and the kernel counts what is lost.
constexpr uint64_t kMostWaitingBytes = 64 << 20;

std::string remedy_for(const std::system_error& error) {
  constexpr int kLaxEnough = 2;
  if (error.code() == std::errc::not_enough_memory) return "Raise `ulimit -l` to allow it";
  if (error.code() == std::errc::too_many_files_open) return "Raise `ulimit -n` to allow it";
  int paranoid = 0;
  if (!(std::ifstream("/proc/sys/kernel/perf_event_paranoid") >> paranoid))
    return "The kernel was built without perf events";
  if (paranoid > kLaxEnough) return "`sysctl kernel.perf_event_paranoid=2` allows it";
  return "A sandbox or security policy forbids it; for Docker, add `--cap-add PERFMON`";
}

// One thread empties the rings and another unwinds, which stalls each time that it first reads a large
// binary.
class PerfSampler final : public Sampler {
 public:
  explicit PerfSampler(const PerfRings::Request& request) : period_ns_(request.period_ns), rings_(request) {}

  void start() override {
    // The binaries that samples meet stay open. The program has its own copy of the limit by now.
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }
    collector_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback wake(stop, [this] { rings_.stop_waiting(); });
      for (rings_.wait(kCollectingMs); !stop.stop_requested(); rings_.wait(kCollectingMs))
        collect(kMostWaitingBytes);
    });
    unwinder_ = std::jthread([this](const std::stop_token& stop) {
      // It is in no hurry, and must not take a processor from the program when it wakes.
      const sched_param no_priority{};
      sched_setscheduler(0, SCHED_BATCH, &no_priority);
      while (wait_for_records(stop)) work(/*must_publish=*/false);
    });
  }

  std::vector<SamplingNews> take_ready() override {
    const std::scoped_lock lock(ready_mutex_);
    return std::exchange(ready_, {});
  }

  std::vector<SamplingNews> take_all() override {
    collect(UINT64_MAX);
    work(/*must_publish=*/true);
    return take_ready();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void collect(uint64_t most_bytes) {
    const std::scoped_lock lock(rings_mutex_);
    if (waiting_bytes_ > most_bytes) return;
    const size_t known = waiting_.size();
    settled_ticks_ = rings_.collect(waiting_);
    for (const PerfRecord& record : std::span(waiting_).subspan(known))
      waiting_bytes_ += sizeof record + record.body.size();
    has_work_ = true;
    collected_.notify_one();
  }

  bool wait_for_records(const std::stop_token& stop) {
    std::unique_lock lock(rings_mutex_);
    return collected_.wait(lock, stop, [this] { return has_work_; });
  }

  uint64_t take_records() {
    const std::scoped_lock lock(rings_mutex_);
    std::ranges::move(waiting_, std::back_inserter(records_));
    waiting_.clear();
    waiting_bytes_ = 0;
    has_work_ = false;
    return settled_ticks_;
  }

  void work(bool must_publish) {
    const std::scoped_lock lock(work_mutex_);
    const uint64_t settled_ticks = take_records();
    std::vector<std::pair<uint64_t, size_t>> order;
    order.reserve(records_.size());
    for (const PerfRecord& record : records_) order.emplace_back(record.ticks, order.size());
    std::ranges::sort(order);
    std::vector<PerfRecord> later;
    for (const auto& [ticks, index] : order) {
      if (ticks <= settled_ticks) {
        threads_.add(records_[index]);
      } else {
        later.push_back(std::move(records_[index]));
      }
    }
    records_.clear();
    std::ranges::move(later, std::back_inserter(records_));
    if (must_publish || Clock::now() >= next_news_) publish();
  }

  void publish() {
    next_news_ = Clock::now() + kNewsInterval;
    SamplingNews news = threads_.take_news();
    const runtime::ClockReading now = runtime::read_clocks();
    news.totals.set_period_ns(period_ns_);
    news.totals.set_sees_kernel(rings_.sees_kernel());
    news.totals.set_on_cpu_ns(
        static_cast<uint64_t>(static_cast<double>(threads_.on_cpu_ticks()) *
                              static_cast<double>(now.monotonic_ns - start_.monotonic_ns) /
                              static_cast<double>(now.ticks - start_.ticks)));
    const std::scoped_lock lock(rings_mutex_, ready_mutex_);
    news.totals.set_lost(rings_.lost_samples());
    ready_.push_back(std::move(news));
  }

  uint64_t period_ns_;
  const runtime::ClockReading start_ = runtime::read_clocks();

  std::mutex rings_mutex_;
  std::condition_variable_any collected_;
  PerfRings rings_;
  std::vector<PerfRecord> waiting_;
  uint64_t waiting_bytes_ = 0;
  uint64_t settled_ticks_ = 0;
  bool has_work_ = false;

  std::mutex work_mutex_;
  std::vector<PerfRecord> records_;
  ThreadWatch threads_;
  Clock::time_point next_news_;

  std::mutex ready_mutex_;
  std::vector<SamplingNews> ready_;

  std::jthread collector_;
  std::jthread unwinder_;
};

}  // namespace

std::unique_ptr<Sampler> Sampler::open(pid_t pid, uint32_t rate, bool may_slow_down) {
  try {
    return std::make_unique<PerfSampler>(
        PerfRings::Request{pid, static_cast<uint64_t>(std::nano::den / rate), may_slow_down});
  } catch (const std::system_error& error) {
    tell_user("recording without CPU samples ({}). {}. --sample-rate 0 silences this.", error.what(),
              remedy_for(error));
    return nullptr;
  }
}

}  // namespace calltape
