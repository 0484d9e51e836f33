// The rings, and the hooks that write events to them. runtime/core/portable_hooks.h gives their contract.
//
// A debugger may halt the processor at any instruction and read the rings. So a record is whole before `head`
// passes it, and the context changes only after the record that says so.

#include "recorder.h"

// What calltape_prepare() and an event may write before the event's own record.
enum { kMostPreparing = 6 };
// The other processor has crashed or is halted if it stays in a hook for this many turns.
enum { kLongestSpin = 1 << 24 };

typedef char
    SizesMatchTheMacro[sizeof(struct Header) + 2 * sizeof(struct Ring) + 5 * sizeof(struct TaskName) ==
                               sizeof(uint64_t[CALLTAPE_MEMORY_WORDS(2, 0, 5)])
                           ? 1
                           : -1];

struct Sender calltape_sender;

struct Ring* calltape_ring(uint32_t cpu) {
  const size_t stride = sizeof(struct Ring) + calltape_setup.capacity * sizeof(struct Record);
  return (struct Ring*)((char*)(header() + 1) + cpu * stride);
}

// A processor too many spoils the trace, but not the firmware's memory.
struct Ring* calltape_own_ring(void) {
  const uint32_t cpu = calltape_setup.cpus > 1 ? calltape_port_cpu() : 0;
  return calltape_ring(cpu < calltape_setup.cpus ? cpu : 0);
}

uint32_t calltape_unsent(const struct Ring* ring) {
  const uint64_t count = ring->lap + ring->head - ring->sent;
  return count < calltape_setup.capacity ? (uint32_t)count : calltape_setup.capacity;
}

APART void note_clock_rate(void) { header()->facts.hz = calltape_port_clock_hz(); }

// The first hook may run before the start-up code has cleared .bss. Clearing it then just leads here again.
PRIVATE void begin_ring(struct Ring* ring) {
  for (volatile Word* word = (Word*)ring; word != (Word*)(ring + 1); ++word) {
    if (word != &ring->busy) *word = 0;
  }
  ring->clock_mask = UINT32_MAX >> (32 - calltape_port_start_clock());
  for (uint32_t cpu = 0; cpu < calltape_setup.cpus; ++cpu) {
    struct Ring* other = calltape_ring(cpu);
    if (peek(&other->magic) != kRingMagic) continue;
    // Only a ring that runs knows how often the clock has gone round.
    const uint32_t hold = other->hold;
    calltape_freeze(other);
    ring->clock = other->clock;
    ring->context.ticks = now(other);
    fence();
    other->hold = hold == kFrozen ? kFree : hold;
    break;
  }
  calltape_read_clock(ring);
  ring->ticked = ring->context.ticks = now(ring);
  ring->waiting = 0;
  struct Header* head = header();
  head->magic = kMemoryMagic;
  head->facts.capacity = calltape_setup.capacity;
  head->names = calltape_setup.names;
  head->facts.cpus = calltape_setup.cpus;
#ifdef CALLTAPE_CORTEX_M
  head->facts.cortex_m = 1;
#endif
  head->build = calltape_build;
  head->check = ~head->facts.capacity;
  note_clock_rate();
  fence();
  ring->magic = kRingMagic;
}

struct Ring* calltape_lock(void) {
  const uint32_t mask = calltape_port_mask();
  struct Ring* ring = calltape_own_ring();
  const uint32_t owner = current_interrupt(ring) + 1;
  if (ring->busy != 0) {
    // The owner itself gets here if the port calls a traced function.
    if (ring->busy != owner) ++ring->refused;
    calltape_port_unmask(mask);
    return NULL;
  }
  while (true) {
    ring->busy = owner;
    fence();
    if (ring->magic != kRingMagic) begin_ring(ring);
    if (peek(&ring->hold) != kFrozen) break;
    ring->busy = 0;
    fence();
    while (peek(&ring->hold) == kFrozen) continue;
  }
  fence();
  ring->calm = 0;
  ring->mask = mask;
  return ring;
}

void calltape_unlock(struct Ring* ring) {
  const uint32_t mask = ring->mask;
  fence();
  ring->busy = 0;
  calltape_port_unmask(mask);
}

void calltape_freeze(struct Ring* ring) {
  if (ring == calltape_own_ring()) return;
  ring->hold = kFrozen;
  fence();
  for (uint32_t turns = kLongestSpin; peek(&ring->busy) != 0 && turns != 0;) --turns;
  fence();
}

void calltape_read_clock(struct Ring* ring) {
  const uint32_t clock = calltape_port_clock();
  ring->waiting += (clock - ring->clock) & ring->clock_mask;
  ring->clock = clock;
}

APART void begin_lap(struct Ring* ring) {
  ring->lap += calltape_setup.capacity;
  keep_order();
  ring->head = 0;
  note_clock_rate();
}

INLINE void append(struct Ring* ring, uint32_t data, uint32_t tag, uint32_t step) {
  const uint32_t head = ring->head;
  struct Record* record = records_of(ring) + head;
  record->data = data;
  record->tag = tag | step << kStepShift;
  ring->context.ticks += step;
  keep_order();
  if (__builtin_expect(head + 1 < calltape_setup.capacity, 1)) {
    ring->head = head + 1;
  } else {
    begin_lap(ring);
  }
  keep_order();
}

APART void append_waiting(struct Ring* ring, uint32_t data, uint32_t tag) {
  append(ring, data, tag, (uint16_t)ring->waiting);
  ring->waiting = 0;
}

void calltape_put(struct Ring* ring, enum Kind kind, uint32_t argument, uint32_t data) {
  append_waiting(ring, data, kOther | argument << kArgumentShift | kind);
  ++ring->others;
}

APART void change(struct Ring* ring, enum Kind kind, uint32_t argument, uint32_t* field, uint32_t value) {
  if (*field == value) return;
  calltape_put(ring, kind, argument, *field);
  *field = value;
}

// Firmware that has a trigger starts with recording off.
extern void __calltape_trigger(uintptr_t site, uintptr_t frame) __attribute__((weak));
INLINE bool is_on(uint32_t switches) { return (switches & 1) == (__calltape_trigger != NULL); }

void calltape_switch(bool on) {
  const uint32_t switches = peek(&header()->switches);
  calltape_ring(0)->calm = 0;
  if (is_on(switches) != on) header()->switches = switches + 1;
}

bool calltape_prepare(struct Ring* ring, enum Purpose purpose, uint32_t count) {
  const uint32_t switches = peek(&header()->switches);
  if (!is_on(switches)) return false;
  const uint32_t interrupt = current_interrupt(ring);
  calltape_read_clock(ring);
  if (ring->hold != kFree) {
    // Otherwise each byte that is sent would make more to send.
    const bool in_task = interrupt == 0 && ring->task != 0;
    if (purpose != kForNote && calltape_sender.task == ring->task && calltape_sender.interrupt == interrupt &&
        (in_task || calltape_sender.ring == ring)) {
      return false;
    }
    if (calltape_unsent(ring) + kMostPreparing + count > calltape_setup.capacity) {
      ring->context.dropping = 1;
      if (purpose == kForEvent) ++ring->dropped;
      return false;
    }
  }
  const uint64_t high = ring->waiting >> kStepShift;
  if (high != 0) {
    calltape_put(ring, kTime, (uint32_t)(high >> 32) & kArgumentMask, (uint32_t)high);
    ring->context.ticks += high << kStepShift;
    note_clock_rate();
  }
  change(ring, kDropped, 0, &ring->context.dropping, 0);
  change(ring, kResumed, switches & kArgumentMask, &ring->switches, switches);
  change(ring, kInterrupt, 0, &ring->context.interrupt, interrupt);
  change(ring, kTask, ring->preempted, &ring->context.task, ring->task);
  return true;
}

APART void record_slowly(uint32_t site, uintptr_t frame, const uint32_t* target) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return;
  if (calltape_prepare(ring, kForEvent, 2)) {
    change(ring, kRegion, 0, &ring->context.region, (uint32_t)(frame >> kRegionShift));
    append_waiting(ring, site, (uint32_t)(frame >> kFrameUnitShift) & (kOther - 1));
    if (target != NULL) calltape_put(ring, kTarget, 0, *target);
    if (calltape_setup.cpus == 1 && ring->hold == kFree) ring->calm = kRingMagic;
  }
  calltape_unlock(ring);
}

// The quick way is for the only processor. Several need fences, and find their first ring never calm.
HOOK void __calltape_event(uintptr_t site, uintptr_t frame) {
  struct Ring* ring = (struct Ring*)(header() + 1);
  const uint32_t mask = calltape_port_mask();
  if (__builtin_expect(ring->busy == 0 && ring->calm == kRingMagic, 1)) {
    const uint32_t interrupt = current_interrupt(ring);
    ring->busy = interrupt + 1;
    keep_order();
    const uint32_t news = (ring->calm - kRingMagic) | (interrupt ^ ring->context.interrupt) |
                          ((uint32_t)(frame >> kRegionShift) ^ ring->context.region);
    if (__builtin_expect(news == 0, 1)) {
      const uint32_t clock = calltape_port_clock();
      const uint32_t step = (clock - ring->clock) & ring->clock_mask;
      if (__builtin_expect(step >> kStepShift == 0, 1)) {
        ring->clock = clock;
        append(ring, (uint32_t)site, (uint32_t)(frame >> kFrameUnitShift) & (kOther - 1), step);
        ring->busy = 0;
        calltape_port_unmask(mask);
        return;
      }
    }
    ring->busy = 0;
  }
  record_slowly((uint32_t)site, frame, NULL);
  calltape_port_unmask(mask);
}

// Every event has its time, so these need nothing of their own.
HOOK void __calltape_stamped(uintptr_t site, uintptr_t frame) __attribute__((alias("__calltape_event")));
HOOK void __calltape_out(uintptr_t site, uintptr_t frame) __attribute__((alias("__calltape_event")));

HOOK void __calltape_back_if_due(uintptr_t site, uintptr_t frame, uintptr_t untraced) {
  (void)untraced;
  __calltape_event(site, frame);
}

HOOK void __calltape_charge(uintptr_t site, uintptr_t frame, uintptr_t work) {
  (void)site, (void)frame, (void)work;
}

// Only the ELF file knows whether the target is traced.
HOOK uintptr_t __calltape_indirect(uintptr_t site, uintptr_t frame, uintptr_t target) {
  const uint32_t address = (uint32_t)target;
  struct Ring* ring = (struct Ring*)(header() + 1);
  const uint32_t mask = calltape_port_mask();
  if (ring->busy == 0 && ring->calm == kRingMagic) {
    __calltape_event(site, frame);
    ring->busy = ring->context.interrupt + 1;
    keep_order();
    if (ring->calm == kRingMagic) calltape_put(ring, kTarget, 0, address);
    keep_order();
    ring->busy = 0;
  } else {
    record_slowly((uint32_t)site, frame, &address);
  }
  calltape_port_unmask(mask);
  return 1;
}
