#include "tools/record/snapshot/live_stacks.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <list>
#include <thread>
#include <vector>

#include "runtime/port/linux/live_process.h"

namespace calltape {
namespace {

using namespace std::chrono_literals;
using Kind = runtime::ThreadState::Kind;

constexpr auto kProcessor = static_cast<unwind::Processor>(runtime::kProcessor);
// How long running threads get, in all, to block or to be caught on a processor.
constexpr auto kPatience = 500ms;
// Each takes locked memory, of which an ordinary user has little.
constexpr size_t kMostAtOnce = 16;

// The registers and the top of the stack of a running thread, which the kernel copies at a tick of its clock.
class OneSample final : public runtime::StackSource {
 public:
  OneSample(const runtime::StackSource& process, uint32_t tid) : ticks_(runtime::cpu::ticks()) {
    regions = process.regions;
    main_stack_end = process.main_stack_end;
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_TASK_CLOCK;
    event.sample_period = 50'000;
    event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = unwind::perf_register_mask(kProcessor);
    event.sample_stack_user = kStackBytes;
    event.disabled = 1;
    // Time in the kernel needs more rights.
    for (const bool user_only : {false, true}) {
      event.exclude_kernel = user_only ? 1 : 0;
      if (event_ < 0)
        event_ = static_cast<int>(syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
    }
    if (event_ >= 0) ring_ = mmap(nullptr, ring_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, event_, 0);
    if (is_allowed()) ioctl(event_, PERF_EVENT_IOC_REFRESH, 1);
  }
  ~OneSample() {
    if (is_allowed()) munmap(ring_, ring_bytes_);
    if (event_ >= 0) close(event_);
  }
  OneSample(const OneSample&) = delete;
  OneSample& operator=(const OneSample&) = delete;

  [[nodiscard]] bool is_allowed() const { return ring_ != MAP_FAILED; }
  [[nodiscard]] uint64_t ticks() const { return ticks_; }

  // Returns false if it has yet to come. See perf_event_open(2) for its layout.
  bool give_to(runtime::StackSaver& saver) {
    auto* page = static_cast<perf_event_mmap_page*>(ring_);
    if (!is_allowed() || std::atomic_ref(page->data_head) == 0) return false;
    const auto* header =
        reinterpret_cast<const perf_event_header*>(static_cast<char*>(ring_) + page->data_offset);
    const auto* words = reinterpret_cast<const uint64_t*>(header + 1);
    if (header->type != PERF_RECORD_SAMPLE || words[0] == PERF_SAMPLE_REGS_ABI_NONE) return false;
    const std::span values(words + 1, std::popcount(unwind::perf_register_mask(kProcessor)));
    const runtime::Registers registers = saved_form_of(unwind::registers_from_perf(kProcessor, values));
    const uint64_t* size = values.data() + values.size();
    stack_address_ = registers.values[runtime::kStackPointer];
    stack_ = {reinterpret_cast<const std::byte*>(size + 1), *size != 0 ? size[1 + *size / sizeof *size] : 0};
    saver.take(*this, registers, false);
    return true;
  }

  [[nodiscard]] bool read(uintptr_t address, std::span<std::byte> out) const override {
    const uintptr_t offset = address - stack_address_;
    if (offset > stack_.size() || out.size() > stack_.size() - offset) return false;
    std::ranges::copy(stack_.subspan(offset, out.size()), out.begin());
    return true;
  }

 private:
  static constexpr uint32_t kStackBytes = 63 << 10;  // A record has at most 64 KiB.

  uint64_t ticks_;
  size_t ring_bytes_ = getpagesize() + (64 << 10);
  int event_ = -1;
  void* ring_ = MAP_FAILED;
  uintptr_t stack_address_ = 0;
  runtime::Bytes stack_;
};

struct RunningThread {
  explicit RunningThread(uint32_t id) : tid(id) {}

  uint32_t tid;
  std::optional<OneSample> sample;
};

}  // namespace

runtime::Registers saved_form_of(const unwind::Registers& registers) {
  runtime::Registers saved;
  for (unsigned number = 0; number < unwind::Registers::kCount; ++number) {
    if (const std::optional<uint64_t> value = registers.get(number)) saved.set(number, *value);
  }
  return saved;
}

void write_live_stacks(pid_t pid, uint64_t process, runtime::PacketWriter& packets) {
  runtime::LiveProcess live(pid);
  if (live.regions.empty() || runtime::kProcessor == EM_NONE) return;
  runtime::StackSaver saver(packets, process);
  saver.write_mappings(live);
  // Returns whether the thread is dealt with.
  const auto save = [&](RunningThread& thread, bool last_try) {
    runtime::StackFacts facts;
    if (thread.sample && thread.sample->give_to(saver)) {
      facts = live.facts_of_thread(thread.tid);
      facts.ticks = thread.sample->ticks();
    } else if (const Kind kind = live.take_if_blocked(thread.tid, saver, facts); kind == Kind::kEnded) {
      return true;
    } else if (kind == Kind::kRunning && !last_try) {
      return false;
    }
    saver.write(facts);
    return true;
  };
  std::list<RunningThread> running;
  runtime::ThreadIds tids(pid);
  while (const uint32_t tid = tids.next()) {
    if (save(running.emplace_back(tid), false)) running.pop_back();
  }
  const auto start = std::chrono::steady_clock::now();
  while (!running.empty()) {
    bool any_sample = false;
    auto thread = running.begin();
    for (size_t count = 0; count < kMostAtOnce && thread != running.end(); ++count, ++thread) {
      if (!thread->sample) thread->sample.emplace(live, thread->tid);
      any_sample |= thread->sample->is_allowed();
    }
    std::this_thread::sleep_for(200us);
    const bool last_try =
        std::chrono::steady_clock::now() - start > (any_sample ? kPatience : kPatience / 100);
    running.remove_if([&](RunningThread& waiting) { return save(waiting, last_try); });
  }
}

}  // namespace calltape
