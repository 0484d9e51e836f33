#include "runtime/port/linux/threads.h"

#include <sys/prctl.h>

#include <utility>

#include "runtime/port/linux/crash.h"
#include "runtime/port/linux/flight_rings.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"

namespace {
// Stands in for the ring of every thread that has none. It never has a chunk.
constinit calltape::runtime::Ring idle_ring{};
}  // namespace

constinit thread_local calltape::runtime::ThreadLink __calltape_thread = {&idle_ring, 0, 0, 0,
                                                                          0,          0, 0, false};

namespace calltape::runtime {
namespace {

// Trying to get memory costs system calls, so a thread without any drops this many words in between.
constexpr uint32_t kDropsPerRetry = 16384;

struct Threads {
  Thread* first;
  Thread** next_to_check;
  Thread* spare;
  uint32_t count;
  Arena memory;
};
CALLTAPE_PER_PROCESS Threads threads{};

void hand_over_chunks(Thread& thread) {
  if (settings().flight_recorder) {
    keep_ring_of_ended_thread(thread);
  } else if (thread.current != nullptr) {
    hand_to_recorder(thread.current, ChunkState::kLast);
  }
}

// Checking a few threads for each new one keeps the number of unnoticed dead ones near that of the living.
void reap_some_threads() {
  for (int checked = 0; checked < 3 && threads.first != nullptr; ++checked) {
    if (threads.next_to_check == nullptr || *threads.next_to_check == nullptr)
      threads.next_to_check = &threads.first;
    Thread* thread = *threads.next_to_check;
    if (thread->pid == 0 || sys(SYS_tgkill, thread->pid, thread->header.tid, 0) != -ESRCH) {
      threads.next_to_check = &thread->next;
      continue;
    }
    hand_over_chunks(*thread);
    *threads.next_to_check = std::exchange(thread->next, threads.spare);
    threads.spare = thread;
  }
}

// Needs the process's mutex.
Thread* add_thread() {
  reap_some_threads();
  Thread* thread = threads.spare;
  if (thread != nullptr) {
    threads.spare = thread->next;
    void* signal_stack = thread->signal_stack;
    new (thread) Thread{};
    thread->signal_stack = signal_stack;
  } else if (thread = threads.memory.make<Thread>(AfterFork::kZeroed); thread == nullptr) {
    return nullptr;
  }
  thread->ring.pace = settings().exact ? kExact : kPaced;
  thread->header.thread = ++threads.count;
  thread->header.tid = current_tid();
  thread->pid = current_pid();
  thread->next = std::exchange(threads.first, thread);
  return thread;
}

Thread* find_or_add_thread() {
  ThreadLink& link = __calltape_thread;
  const bool known = link.process == process.id;
  if (known && !link.shared) return reinterpret_cast<Thread*>(link.ring);

  const Locked locked(process.mutex);
  if (is_stopped()) return nullptr;
  if (known) {
    const uint32_t tid = current_tid();
    for (Thread* thread = threads.first; thread != nullptr; thread = thread->next) {
      if (thread->header.tid == tid) return thread;
    }
    return add_thread();
  }
  Thread* thread = add_thread();
  if (thread == nullptr) return nullptr;
  thread->header.parent_process = link.process;
  thread->header.parent_thread = link.thread;
  thread->header.fork_ticks = ticks_of(link.last_out);
  link.ring = &thread->ring;
  link.process = process.id;
  link.thread = thread->header.thread;
  link.shared = false;
  if (thread->pid != process.pid) thread->pid = 0;
  if (settings().flight_recorder && thread->pid != 0) install_signal_stack(thread->signal_stack);
  return thread;
}

void read_thread_name(Thread& thread) {
  sys(SYS_prctl, PR_GET_NAME, thread.header.thread_name.data());
  if (thread.current != nullptr) thread.current->header.thread_name = thread.header.thread_name;
}

// Starts the thread's next chunk with `word`. Returns false if there is none to be had.
bool switch_chunk(Thread& thread, Word word, uint64_t began) {
  bool waited = false;
  // Another thread may rename this one. That is rare, and asking costs a system call.
  if (thread.header.sequence < 2 || thread.header.sequence % 16 == 0) read_thread_name(thread);
  if (settings().flight_recorder) {
    if (!advance_flight_ring(thread)) return false;
  } else {
    if (thread.current != nullptr) hand_to_recorder(thread.current, ChunkState::kFull);
    thread.current = take_shared_chunk(should_prefault(thread), waited);
    if (thread.current == nullptr) return false;
  }
  Chunk& chunk = *thread.current;
  thread.header.ticks = began;
  chunk.header = thread.header;
  ++thread.header.sequence;
  thread.header.lost_before = 0;
  std::atomic_signal_fence(
      std::memory_order_release);  // A chunk with a word has its header, even after SIGKILL.
  chunk.words[0] = word;
  chunk.words[1] = stamp_word(began);
  chunk.words[2] = stamp_word(cpu::ticks(), waited ? Tag::kWaited : Tag::kPaused);
  thread.ring.position = reinterpret_cast<uintptr_t>(&chunk.words[3]);
  return true;
}

bool store(Word word) {
  const uint64_t began = cpu::ticks();
  const Inside inside;
  Thread* thread = begin_process() ? find_or_add_thread() : nullptr;
  if (thread == nullptr) return false;
  if (thread->parked_position != 0) {
    thread->ring.position = std::exchange(thread->parked_position, 0);
    read_thread_name(*thread);
  }
  // A signal handler may have switched chunks since the hook looked.
  if (is_inside_chunk(thread->ring.position)) {
    *reinterpret_cast<Word*>(LinuxPort::reserve(thread->ring)) = word;
    return true;
  }
  thread->switching = 1;
  const bool stored = !is_stopped() && switch_chunk(*thread, word, began);
  thread->switching.store(0, std::memory_order_release);
  if (!stored && thread->header.sequence != 0) ++thread->header.sequence;  // Marks the gap.
  return stored;
}

}  // namespace

void LinuxPort::put_in_new_chunk(Word word) {
  ThreadLink& link = __calltape_thread;
  // Positions outside a chunk must not creep up to the bit that says "inside". A signal handler may have
  // found a chunk meanwhile, so only a position that is still outside is reset.
  std::atomic_ref position(link.ring->position);
  if (uintptr_t outside = position; !is_inside_chunk(outside)) position.compare_exchange_strong(outside, 0);
  if (Inside::already()) return;
  if (link.drops_before_retry != 0) {
    --link.drops_before_retry;
  } else if (store(word)) {
    return;
  } else {
    link.drops_before_retry = kDropsPerRetry;
  }
  if (is_stopped()) {
    switch_modules_off();
  } else if (is_event(word)) {
    ++(settings().flight_recorder ? process.lost_for_memory : session_lost_for_memory());
  }
}

uint32_t current_thread_number() {
  return __calltape_thread.process == process.id ? __calltape_thread.thread : 0;
}

void expect_new_thread_name() {
  const Inside inside;
  if (current_thread_number() == 0 || __calltape_thread.shared) return;
  auto& thread = *reinterpret_cast<Thread*>(__calltape_thread.ring);
  if (is_inside_chunk(thread.ring.position)) thread.parked_position = std::exchange(thread.ring.position, 0);
}

void expect_shared_thread_storage() {
  const Inside inside;
  __calltape_thread.shared = true;
  __calltape_thread.ring = &idle_ring;
}

Thread* first_thread() { return threads.first; }

void wait_for_switches() {
  Thread* first = nullptr;
  {
    const Locked locked(process.mutex);  // No thread is added or reaped after this.
    first = threads.first;
  }
  for (Thread* thread = first; thread != nullptr; thread = thread->next) {
    for (int waited_ms = 0; thread->switching != 0 && waited_ms < 1000; ++waited_ms)
      futex_wait(thread->switching, 1, 1);
  }
}

}  // namespace calltape::runtime
