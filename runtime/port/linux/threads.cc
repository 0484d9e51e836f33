#include "runtime/port/linux/threads.h"

#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "runtime/port/linux/crash.h"
#include "runtime/port/linux/flight_rings.h"
#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/switches.h"

namespace {
// Stands in for the ring of every thread that has none. It never has a chunk.
constinit calltape::runtime::Ring idle_ring{};
}  // namespace

constinit thread_local calltape::runtime::ThreadLink __calltape_thread = {&idle_ring, 0, 0, 0,    0,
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

// From calltape_thread_name(), which may come before the thread has recorded.
constinit thread_local decltype(ChunkHeader::thread_name) own_name{};

ThreadSlot& slot_of(Thread& thread) { return *reinterpret_cast<ThreadSlot*>(&thread); }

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
    *thread = {};
  } else {
    auto* slot = threads.memory.make<ThreadSlot>(AfterFork::kZeroed);
    if (slot == nullptr) return nullptr;
    slot->next = process.first_slot;
    process.first_slot = slot;
    thread = &slot->thread;
  }
  // The child of a fork goes on where its parent was, but must say for itself if some functions are off.
  thread->generation = switches.partial ? 0 : __calltape_thread.generation;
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
  if (settings().crash_handler && thread->pid != 0) {
    if (settings().started_off && thread->header.thread == 1) install_crash_handler();
    install_signal_stack(slot_of(*thread).signal_stack);
  }
  return thread;
}

void read_thread_name(Thread& thread) {
  if (own_name.front() != '\0' && !__calltape_thread.shared) {
    thread.header.thread_name = own_name;
  } else {
    sys(SYS_prctl, PR_GET_NAME, thread.header.thread_name.data());
  }
  if (thread.current != nullptr) thread.current->header.thread_name = thread.header.thread_name;
}

// A thread is often named by the one that started it. It reads its name when it opens its gate.
void ask_newest_threads_for_names() {
  const Locked locked(process.mutex);
  Thread* thread = threads.first;
  for (int left = 256; left != 0 && thread != nullptr; --left, thread = thread->next)
    std::atomic_ref(thread->ring.gate) = 0;
}

// Starts the thread's next chunk with `word`. Returns false if there is none to be had.
bool switch_chunk(Thread& thread, Word word, uint64_t began) {
  bool waited = false;
  // Another thread may rename this one. That is rare, and asking costs a system call.
  if (thread.header.sequence < 2 || thread.header.sequence % 16 == 0) read_thread_name(thread);
  if (settings().flight_recorder) {
    if (!advance_flight_ring(thread)) return false;
    keep_clocks_fresh(began);
  } else {
    if (thread.current != nullptr) hand_to_recorder(thread.current, ChunkState::kFull);
    thread.current = take_shared_chunk(should_prefault(thread), waited);
    if (thread.current == nullptr) return false;
  }
  Chunk& chunk = *thread.current;
  thread.header.ticks = began;
  chunk.header = settings().flight_recorder ? thread.header : shared_form(thread.header);
  ++thread.header.sequence;
  thread.header.lost_before = 0;
  std::atomic_thread_fence(
      std::memory_order_release);  // A chunk with a word has its header, even after SIGKILL.
  const auto slot = [&](size_t index) { return reinterpret_cast<uintptr_t>(&chunk.words[index]); };
  store_word(slot(0), word);
  store_word(slot(1), stamp_word(began));
  store_word(slot(2), stamp_word(cpu::ticks(), waited ? Tag::kWaited : Tag::kPaused));
  thread.ring.position = slot(3);
  return true;
}

bool append(Thread& thread, Word word, uint64_t began) {
  // A signal handler may have switched chunks since the hook looked.
  if (is_inside_chunk(thread.ring.position)) {
    store_word(LinuxPort::reserve(thread.ring), word);
    return true;
  }
  std::atomic<uint32_t>& switching = slot_of(thread).switching_chunks;
  for (switching = 1; process.writing_tape != 0 && !is_stopped(); switching = 1) {
    switching = 0;
    futex_wait(process.writing_tape, 1, 100);
  }
  const bool stored = !is_stopped() && switch_chunk(thread, word, began);
  switching.store(0, std::memory_order_release);
  if (!stored && thread.header.sequence != 0) ++thread.header.sequence;  // Marks the gap.
  return stored;
}

enum class Outcome : uint8_t { kStored, kSwitchedOff, kFailed };

// See switcher.h. The gate opens before `on` is read, and a switcher writes them the other way round.
Outcome open_gate(Thread& thread, uint64_t began) {
  std::atomic_ref gate(thread.ring.gate);
  if (gate != 0) return Outcome::kStored;
  gate = kChunkBytes;
  const uint32_t generation = switches.generation;  // First, so that it is never newer than `on`.
  if (!switches.on) {
    gate = 0;
    return Outcome::kSwitchedOff;
  }
  const bool partial = switches.partial;
  if (thread.current != nullptr) read_thread_name(thread);
  // Time passes unseen in functions that are off.
  thread.ring.pace = settings().exact || partial ? kExact : kPaced;
  thread.ring.stamp_mask = kExact;
  __calltape_thread.generation = generation;
  if (thread.generation == generation) return Outcome::kStored;
  if (!append(thread, note_word(Note::kResumed, partial ? kSomeFunctionsOff : 0), began)) {
    gate = 0;
    return Outcome::kFailed;
  }
  thread.generation = generation;
  return append(thread, stamp_word(cpu::ticks()), began) ? Outcome::kStored : Outcome::kFailed;
}

Outcome store(Word word) {
  const uint64_t began = cpu::ticks();
  const Inside inside;
  if (!begin_process()) return Outcome::kFailed;
  if (!switches.on) return Outcome::kSwitchedOff;
  Thread* thread = find_or_add_thread();
  if (thread == nullptr) return Outcome::kFailed;
  if (thread->parked_position != 0) {
    thread->ring.position = std::exchange(thread->parked_position, 0);
    read_thread_name(*thread);
    ask_newest_threads_for_names();
  }
  if (const Outcome outcome = open_gate(*thread, began); outcome != Outcome::kStored) return outcome;
  return append(*thread, word, began) ? Outcome::kStored : Outcome::kFailed;
}

}  // namespace

void LinuxPort::put_slowly(Word word, uintptr_t slot) {
  if (is_inside_chunk(slot)) store_word(slot, note_word(Note::kPadding, 0));
  ThreadLink& link = __calltape_thread;
  // Positions outside a chunk must not creep up to the bit that says "inside". A signal handler may have
  // found a chunk meanwhile, so only a position that is still outside is reset.
  std::atomic_ref position(link.ring->position);
  if (uintptr_t outside = position; !is_inside_chunk(outside)) position.compare_exchange_strong(outside, 0);
  if (Inside::already() || (!switches.on && process.id != 0)) return;
  if (link.drops_before_retry != 0) {
    --link.drops_before_retry;
  } else if (store(word) != Outcome::kFailed) {
    return;
  } else {
    link.drops_before_retry = kDropsPerRetry;
  }
  if (is_stopped()) {
    end_modules();
  } else if (is_event(word) && settings().flight_recorder) {
    ++process.lost_for_memory;
  } else if (is_event(word)) {
    count_event_lost_for_memory();
  }
}

uint32_t current_thread_number() {
  return __calltape_thread.process == process.id ? __calltape_thread.thread : 0;
}

uint32_t current_tid_quickly() {
  const auto* thread = reinterpret_cast<const Thread*>(__calltape_thread.ring);
  const bool known =
      process.id != 0 && current_thread_number() != 0 && !__calltape_thread.shared && thread->pid != 0;
  return known ? thread->header.tid : current_tid();
}

void expect_new_thread_name() {
  const Inside inside;
  if (current_thread_number() == 0 || __calltape_thread.shared) return;
  auto& thread = *reinterpret_cast<Thread*>(__calltape_thread.ring);
  if (is_inside_chunk(thread.ring.position)) thread.parked_position = std::exchange(thread.ring.position, 0);
}

void set_thread_name(std::string_view name) {
  const Inside inside;
  own_name = {};
  std::copy_n(name.begin(), std::min(name.size(), own_name.size() - 1), own_name.begin());
  if (current_thread_number() != 0 && !__calltape_thread.shared)
    read_thread_name(*reinterpret_cast<Thread*>(__calltape_thread.ring));
}

void expect_shared_thread_storage() {
  const Inside inside;
  __calltape_thread.shared = true;
  __calltape_thread.ring = &idle_ring;
}

Thread* const& first_thread() { return threads.first; }

void wait_for_chunk_switches() {
  for (ThreadSlot* slot = process.first_slot; slot != nullptr; slot = slot->next) {
    for (int waited_ms = 0; slot->switching_chunks != 0 && waited_ms < 1000; ++waited_ms)
      futex_wait(slot->switching_chunks, 1, 1);
  }
}

}  // namespace calltape::runtime
