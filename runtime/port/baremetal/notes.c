// All that firmware records besides events: tasks, interrupts, marks, values, and how it ends.
#include "recorder.h"

// abi::Capture.
enum { kBytes = 1, kCString, kSizedText, kPointerThenSize, kSizeThenPointer };
enum { kLongestName = kNameWords * 4 };

APART uint32_t length_of(const char* text, uint32_t most) {
  uint32_t length = 0;
  while (length < most && text != NULL && ((const volatile char*)text)[length] != 0) ++length;
  return length;
}

// The four bytes from `start` on, with zeros from `size` on.
APART uint32_t word_at(const char* bytes, uint32_t start, uint32_t size) {
  uint32_t word = 0;
  for (uint32_t at = start + 4; at-- != start;) word = word << 8 | (at < size ? (uint8_t)bytes[at] : 0);
  return word;
}

PRIVATE void put_bytes(struct Ring* ring, const char* bytes, uint32_t size) {
  for (uint32_t at = 0; at < size; at += 4) calltape_put(ring, kData, 0, word_at(bytes, at, size));
}

// Needs the lock.
PRIVATE void put_note(struct Ring* ring, enum Kind kind, uint32_t data, const char* text, uint32_t most) {
  const uint32_t length = length_of(text, most);
  if (!calltape_prepare(ring, kForNote, 2 + length / 4)) return;
  put_bytes(ring, text, length);
  calltape_put(ring, kind, length, data);
}

APART void note(enum Kind kind, uint32_t data, const char* text) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  put_note(ring, kind, data, text, kLongestText);
  calltape_unlock(ring);
}

CALLTAPE_SKIP void calltape_mark(const char* text) { note(kMark, 0, text); }

void calltape_put_counter(const char* name, uint64_t bits) {
  const uint32_t length = length_of(name, kLongestText);
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  if (calltape_prepare(ring, kForNote, 4 + length / 4)) {
    calltape_put(ring, kData, 0, (uint32_t)bits);
    calltape_put(ring, kData, 0, (uint32_t)(bits >> 32));
    put_bytes(ring, name, length);
    calltape_put(ring, kCounter, length, 0);
  }
  calltape_unlock(ring);
}

// ---- Values

PRIVATE void put_value(uint32_t site, enum Kind kind, enum Reading reading, uintptr_t address,
                       uint32_t size) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  if (calltape_prepare(ring, kForValue, 2 + size / 4)) {
    if (reading == kUnread) {
      calltape_put(ring, kData, 0, (uint32_t)address);
    } else {
      put_bytes(ring, (const char*)address, size);
    }
    calltape_put(ring, kind, (uint32_t)reading << kReadingShift | size, site);
  }
  calltape_unlock(ring);
}

HOOK void __calltape_value(uintptr_t site, uintptr_t data) {
  put_value((uint32_t)site, kValue, kUnread, data, 0);
}

// The port may be asked only with the lock, or the calls that it makes would be recorded.
PRIVATE bool is_readable(uintptr_t address, size_t size) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return false;
  const bool readable = calltape_port_readable(address, size) != 0;
  calltape_unlock(ring);
  return readable;
}

HOOK void __calltape_memory(uintptr_t site, uintptr_t address, uintptr_t size, uintptr_t capture) {
  enum Reading reading = kWhole;
  if (address == 0 && (capture != kSizedText || size != 0)) {
    reading = kNull;
    size = 0;
  } else if (capture == kCString) {
    // Counts the NUL, if it can be reached.
    for (size = 0; size <= kLongestText && is_readable(address + size, 1);) {
      if (((const char*)address)[size++] == 0) break;
    }
    if (size == 0) {
      reading = kUnread;
    } else if (((const char*)address)[size - 1] == 0) {
      --size;
    } else {
      reading = kCut;
    }
  } else if (capture > kSizedText) {
    const bool known =
        capture <= kSizeThenPointer && address % sizeof size == 0 && is_readable(address, 2 * sizeof size);
    size = known ? ((const uintptr_t*)address)[capture == kPointerThenSize] : 0;
    address = known ? ((const uintptr_t*)address)[capture != kPointerThenSize] : 0;
    if (!known) reading = kUnread;
  }
  const uint32_t kept = size < kLongestText ? (uint32_t)size : kLongestText;
  if (kept < size) reading = kCut;
  if (capture != kCString && kept != 0 && !is_readable(address, kept)) reading = kUnread;
  // The converter looks for what is unread among the constants, and must know whether it goes on.
  put_value((uint32_t)site, kMemory, reading, address, reading == kUnread && kept < size ? kept + 1 : kept);
}

// ---- Time, tasks and interrupts

CALLTAPE_SKIP void calltape_tick(uint64_t ticks) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  calltape_read_clock(ring);
  const uint64_t seen = now(ring) - ring->ticked;
  if (seen < ticks) ring->waiting += ticks - seen;
  ring->ticked = now(ring);
  calltape_unlock(ring);
}

PRIVATE struct TaskName* name_of(uint32_t task) {
  struct TaskName* entry = task_names();
  for (uint32_t left = calltape_setup.names; left != 0; --left, ++entry) {
    if (entry->task == task) return entry;
  }
  return NULL;
}

// The name goes into the table too, since the ring will lose it.
PRIVATE void name_task(enum Kind kind, uint32_t task, const char* name) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  if (kind == kNamed) task = ring->task;
  struct TaskName* entry = name_of(task);
  if (entry == NULL) entry = name_of(0);
  if (entry != NULL && task != 0) {
    entry->task = task;
    const uint32_t length = length_of(name, kLongestName);
    for (uint32_t word = 0; word < kNameWords; ++word) entry->name[word] = word_at(name, 4 * word, length);
  }
  put_note(ring, kind, task, name, kLongestName);
  calltape_unlock(ring);
}

CALLTAPE_SKIP void calltape_task_created(uintptr_t task, const char* name) {
  name_task(kCreated, (uint32_t)task, name);
}

CALLTAPE_SKIP void calltape_thread_name(const char* name) { name_task(kNamed, 0, name); }

CALLTAPE_SKIP void calltape_task_deleted(uintptr_t task) {
  struct TaskName* entry = name_of((uint32_t)task);
  if (entry != NULL) entry->task = 0;
  note(kDeleted, (uint32_t)task, NULL);
}

CALLTAPE_SKIP void calltape_task_switch(uintptr_t task, int preempted) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  if (ring->task != (uint32_t)task) {
    ring->task = (uint32_t)task;
    ring->preempted = preempted != 0;
    calltape_prepare(ring, kForNote, 0);
  }
  calltape_unlock(ring);
}

CALLTAPE_SKIP void calltape_next_stack(const void* low, const void* high) {
  note(kStackLow, (uint32_t)(uintptr_t)low, NULL);
  note(kStackHigh, (uint32_t)(uintptr_t)high, NULL);
}

#ifdef CALLTAPE_CORTEX_M
CALLTAPE_SKIP void calltape_interrupt_enter(unsigned number) {
  (void)number;
  note(kHandlerBegins, 0, NULL);
}

CALLTAPE_SKIP void calltape_interrupt_exit(void) { note(kHandlerEnds, 0, NULL); }
#else
// Without the lock, which a handler that cannot be masked would find taken. Its exit undoes all that its
// enter does.
CALLTAPE_SKIP void calltape_interrupt_enter(unsigned number) {
  if (calltape_own_ring()->magic != kRingMagic) calltape_tick(0);
  struct Ring* ring = calltape_own_ring();
  const uint16_t nesting = ring->nesting++;
  keep_order();
  if (nesting < kDeepestNesting) ring->handlers[nesting] = (uint16_t)(number + 1);
  note(kHandlerBegins, 0, NULL);
}

CALLTAPE_SKIP void calltape_interrupt_exit(void) {
  note(kHandlerEnds, 0, NULL);
  struct Ring* ring = calltape_own_ring();
  if (ring->nesting != 0) --ring->nesting;
}
#endif

// ---- Starting and stopping

CALLTAPE_SKIP int calltape_start(void) {
  const uint32_t mask = calltape_port_mask();
  calltape_switch(true);
  calltape_port_unmask(mask);
  return 0;
}

APART void stop(enum Kind kind, uint32_t data, const char* text) {
  const uint32_t mask = calltape_port_mask();
  if (kind != kStopped) {  // Whatever this has interrupted will not go on.
    struct Ring* ring = calltape_own_ring();
    ring->busy = 0;
    ring->hold = kFree;
    calltape_sender.ring = NULL;
    calltape_switch(true);
  }
  note(kind, data, text);
  calltape_switch(false);
  calltape_port_unmask(mask);
}

CALLTAPE_SKIP void calltape_stop(void) { stop(kStopped, 0, NULL); }

CALLTAPE_SKIP void calltape_fatal(const char* reason) { stop(kFatal, 0, reason); }

CALLTAPE_SKIP void calltape_exit(int status) { stop(kExited, (uint32_t)status, NULL); }
