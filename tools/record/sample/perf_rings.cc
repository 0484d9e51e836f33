#include "tools/record/sample/perf_rings.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <optional>
#include <ratio>
#include <system_error>
#include <utility>

#include "runtime/port/linux/system.h"

namespace calltape {
namespace {

// Each sample takes this much of its ring. The traced calls complete a deeper stack.
constexpr uint32_t kStackBytes = 8192;

// A ring of samples gets a share of the first. The second, with its ring of other records, fits what every
// user may lock for each processor; the third is for when other profilers have taken that.
constexpr size_t kAllSampleBytes = 4 << 20;
constexpr size_t kUsualSampleBytes = 256 << 10;
constexpr size_t kLeastSampleBytes = 32 << 10;
// A record with a path may be this long, and a ring with less room may have dropped one.
constexpr size_t kLongestOtherRecord = PATH_MAX + 256;

// The slow timer's period, in usual ones. It is used from this many switches a second on some processor,
// until there have been fewer than half as many for a second.
constexpr uint32_t kSlowPeriods = 16;
constexpr uint64_t kFrequentSwitches = 6000;

// Starts a sample, and ends any other record.
struct Identity {
  uint32_t pid;
  uint32_t tid;
  uint64_t ns;
};

[[noreturn]] void fail(const char* call) { throw std::system_error(errno, std::generic_category(), call); }

perf_event_attr inherited_event(uint64_t kind, size_t ring_bytes) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = kind;
  event.inherit = 1;
  event.exclude_kernel = event.exclude_hv = 1;
  event.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  event.sample_id_all = event.use_clockid = event.watermark = 1;
  event.clockid = CLOCK_MONOTONIC;
  event.wakeup_watermark = ring_bytes / 4;
  return event;
}

class Event {
 public:
  Event(const perf_event_attr& event, pid_t pid, uint32_t cpu)
      : descriptor_(
            static_cast<int>(syscall(SYS_perf_event_open, &event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC))) {
    if (descriptor_ < 0) fail("perf_event_open");
  }
  ~Event() { close(descriptor_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] uint64_t lost() const {
    std::array<uint64_t, 2> time_and_lost{};
    return read(descriptor_, time_and_lost.data(), sizeof time_and_lost) > 0 ? time_and_lost[1] : 0;
  }

 private:
  int descriptor_;
};

}  // namespace

class PerfRings::Ring {
 public:
  Ring(const perf_event_attr& event, pid_t pid, uint32_t cpu, size_t bytes)
      : event_(event, pid, cpu),
        cpu_(cpu),
        period_ns_(event.sample_period),
        mapped_bytes_(bytes + getpagesize()) {
    void* memory = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor(), 0);
    if (memory == MAP_FAILED) {
      if (errno == EPERM) errno = ENOMEM;  // Over the limit on locked memory.
      fail("mmap");
    }
    page_ = static_cast<perf_event_mmap_page*>(memory);
    data_ = {static_cast<const char*>(memory) + getpagesize(), bytes};
  }
  ~Ring() { munmap(page_, mapped_bytes_); }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  [[nodiscard]] int descriptor() const { return event_.descriptor(); }

  // The period of an inherited event cannot be changed, but all its copies can be switched on and off.
  void add_slow_timer(perf_event_attr event, pid_t pid) {
    event.sample_period *= kSlowPeriods;
    event.disabled = 1;
    if (ioctl(slow_timer_.emplace(event, pid, cpu_).descriptor(), PERF_EVENT_IOC_SET_OUTPUT, descriptor()) !=
        0)
      fail("ioctl");
  }

  void use_slow_timer(bool slow) const {
    if (!slow_timer_) return;
    ioctl((slow ? event_ : *slow_timer_).descriptor(), PERF_EVENT_IOC_DISABLE, 0);
    ioctl((slow ? *slow_timer_ : event_).descriptor(), PERF_EVENT_IOC_ENABLE, 0);
  }

  // How often a thread has lost the processor since the last call.
  uint64_t take_switches() { return std::exchange(switches_, 0); }

  // The records' `ticks` are nanoseconds.
  void collect(std::vector<PerfRecord>& records) {
    const uint64_t first = page_->data_tail;
    uint64_t tail = first;
    for (const uint64_t end = head(); tail < end;) {
      const auto header = read<perf_event_header>(tail);
      take(header, tail + sizeof header, records);
      tail += header.size;
    }
    std::atomic_ref(page_->data_tail).store(tail);
    if (!has_samples() && head() - first + kLongestOtherRecord > data_.size()) {
      records.push_back({.ticks = latest_ns_, .type = PerfRecord::kLossBegins, .body = {}});
      records.push_back(
          {.ticks = runtime::read_clocks().monotonic_ns, .type = PerfRecord::kLossEnds, .body = {}});
    }
  }

  // A record tells of a loss only once there is a later one. Linux 6 can be asked too.
  [[nodiscard]] uint64_t lost_samples() const {
    return has_samples() ? std::max(lost_, event_.lost() + (slow_timer_ ? slow_timer_->lost() : 0)) : 0;
  }

 private:
  [[nodiscard]] bool has_samples() const { return period_ns_ != 0; }
  [[nodiscard]] uint64_t head() const { return std::atomic_ref(page_->data_head).load(); }

  void copy(uint64_t from, void* to, size_t size) const {
    const size_t copied = data_.copy(static_cast<char*>(to), size, from & (data_.size() - 1));
    data_.copy(static_cast<char*>(to) + copied, size - copied);
  }

  template <typename T>
  [[nodiscard]] T read(uint64_t from) const {
    T value;
    copy(from, &value, sizeof value);
    return value;
  }

  void take(const perf_event_header& header, uint64_t at, std::vector<PerfRecord>& records) {
    if (header.type == PERF_RECORD_LOST) lost_ += read<uint64_t>(at + sizeof(uint64_t));
    if (header.type == PERF_RECORD_SWITCH && (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0) ++switches_;
    if (has_samples() && header.type != PERF_RECORD_SAMPLE) return;
    const uint64_t end = at + header.size - sizeof header;
    const auto identity = read<Identity>(has_samples() ? at : end - sizeof(Identity));
    latest_ns_ = identity.ns;
    PerfRecord& record = records.emplace_back(
        PerfRecord{identity.ns, header.type, header.misc, cpu_, identity.pid, identity.tid, 0, {}});
    if (has_samples()) {
      record.periods = read<uint64_t>(at + sizeof identity) > period_ns_ ? kSlowPeriods : 1;
      at += sizeof identity + sizeof(uint64_t);
    }
    record.body.resize(end - at - (has_samples() ? 0 : sizeof identity));
    copy(at, record.body.data(), record.body.size());
  }

  Event event_;
  std::optional<Event> slow_timer_;
  uint32_t cpu_;
  uint64_t period_ns_;
  size_t mapped_bytes_;
  perf_event_mmap_page* page_;
  std::string_view data_;
  uint64_t latest_ns_ = 0;
  uint64_t lost_ = 0;
  uint64_t switches_ = 0;
};

PerfRings::PerfRings(const Request& request)
    : request_(request), base_(runtime::read_clocks()), next_base_(base_) {
  size_t bytes = std::max(std::bit_floor(kAllSampleBytes / get_nprocs()), kUsualSampleBytes);
  // Asks for less until the kernel agrees.
  for (bool is_modern = true; rings_.empty();) {
    try {
      open_rings(is_modern, bytes);
    } catch (const std::system_error& error) {
      rings_.clear();
      if (error.code() == std::errc::permission_denied && sees_kernel_) {
        sees_kernel_ = false;
      } else if (error.code() == std::errc::invalid_argument && is_modern) {
        is_modern = false;
      } else if (error.code() == std::errc::not_enough_memory && bytes > kLeastSampleBytes) {
        bytes /= 2;
      } else {
        throw;
      }
    }
  }
  for (const auto& ring : rings_) waited_for_.push_back({ring->descriptor(), POLLIN, 0});
  stop_ = eventfd(0, EFD_CLOEXEC);
  waited_for_.push_back({stop_, POLLIN, 0});
  counting_since_ns_ = base_.monotonic_ns;
}

PerfRings::~PerfRings() { close(stop_); }

// An inherited event can have a ring only if it is for one processor. Samples get rings of their own, so that
// their loss is counted exactly and takes no other record with it.
void PerfRings::open_rings(bool is_modern, size_t sample_bytes) {
  perf_event_attr samples = inherited_event(PERF_COUNT_SW_CPU_CLOCK, sample_bytes);
  samples.sample_period = request_.period_ns;
  samples.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  samples.sample_regs_user = unwind::perf_register_mask(kOwnProcessor);
  samples.sample_stack_user = kStackBytes;
  samples.exclude_kernel = sees_kernel_ ? 0 : 1;
  constexpr uint64_t kFormatLost = 1U << 4U;  // The headers of Linux 5 lack it.
  samples.read_format = is_modern ? kFormatLost : 0;

  const size_t other_bytes = std::max<size_t>(sample_bytes / 2, getpagesize());
  perf_event_attr others = inherited_event(PERF_COUNT_SW_DUMMY, other_bytes);
  others.mmap = others.mmap2 = others.comm = others.comm_exec = others.task = others.context_switch = 1;
  others.build_id = is_modern ? 1 : 0;

  for (int cpu = 0; cpu < get_nprocs_conf(); ++cpu) {
    try {
      rings_.push_back(std::make_unique<Ring>(samples, request_.pid, cpu, sample_bytes));
      if (request_.may_slow_down) rings_.back()->add_slow_timer(samples, request_.pid);
      rings_.push_back(std::make_unique<Ring>(others, request_.pid, cpu, other_bytes));
    } catch (const std::system_error& error) {
      const bool is_offline = error.code() == std::errc::no_such_device;
      if (!is_offline || (rings_.empty() && cpu + 1 == get_nprocs_conf())) throw;
    }
  }
}

void PerfRings::wait(int milliseconds) {
  poll(waited_for_.data(), waited_for_.size(), milliseconds);
  std::erase_if(waited_for_,
                [](const pollfd& ring) { return (ring.revents & POLLHUP) != 0; });  // All have ended.
}

void PerfRings::choose_timer(uint64_t now_ns) {
  const uint64_t elapsed_ns = now_ns - counting_since_ns_;
  if (elapsed_ns < (is_slow_ ? 1'000'000'000 : 50'000'000)) return;
  counting_since_ns_ = now_ns;
  uint64_t most = 0;
  for (const auto& ring : rings_) most = std::max(most, ring->take_switches());
  const bool slow =
      most * std::nano::den / elapsed_ns >= (is_slow_ ? kFrequentSwitches / 2 : kFrequentSwitches);
  if (std::exchange(is_slow_, slow) == slow) return;
  for (const auto& ring : rings_) ring->use_slow_timer(slow);
}

void PerfRings::stop_waiting() const { eventfd_write(stop_, 1); }

uint64_t PerfRings::collect(std::vector<PerfRecord>& records) {
  constexpr uint64_t kLeastBaseAgeNs = 10'000'000;
  const uint64_t settled = runtime::cpu::ticks();
  const size_t known = records.size();
  for (const auto& ring : rings_) ring->collect(records);

  const runtime::ClockReading now = runtime::read_clocks();
  if (now.monotonic_ns - next_base_.monotonic_ns >= kLeastBaseAgeNs) base_ = std::exchange(next_base_, now);
  const double ticks_per_ns = static_cast<double>(now.ticks - base_.ticks) /
                              static_cast<double>(now.monotonic_ns - base_.monotonic_ns + 1);
  for (PerfRecord& record : std::span(records).subspan(known)) {
    const auto age_ns = static_cast<double>(static_cast<int64_t>(now.monotonic_ns - record.ticks));
    record.ticks = now.ticks - static_cast<int64_t>(age_ns * ticks_per_ns);
  }
  choose_timer(now.monotonic_ns);
  return settled;
}

uint64_t PerfRings::lost_samples() const {
  uint64_t lost = 0;
  for (const auto& ring : rings_) lost += ring->lost_samples();
  return lost;
}

}  // namespace calltape
