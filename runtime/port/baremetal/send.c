// Writes the rings to a byte stream, as the blocks of format.h. Interrupts stay unmasked: the rings keep what
// is being sent, and drop new events if they run out of room.
#include "recorder.h"

struct Stream {
  // A head and what follows it, so that they take one write.
  struct {
    struct BlockHead head;
    union {
      struct Summary summary;
      struct TaskName name;
      struct Stretch stretch;
    } body;
  } block;
  CalltapeOutput* output;
  void* context;
  int error;
  struct Summary summary;
};

APART uint32_t mix_bytes(uint32_t checksum, const void* bytes, size_t size) {
  for (const Word* word = bytes; size != 0; size -= sizeof *word) checksum = mix(checksum, *word++);
  return checksum;
}

APART void copy_words(void* to, const void* from, size_t size) {
  for (size_t at = 0; at < size / sizeof(Word); ++at) ((volatile Word*)to)[at] = ((const Word*)from)[at];
}

APART void write_bytes(struct Stream* stream, const void* bytes, size_t size) {
  if (stream->error == 0 && size != 0) stream->error = stream->output(stream->context, bytes, size);
}

APART void send_block(struct Stream* stream, uint32_t kind, size_t body_size, const void* rest,
                      size_t rest_size) {
  struct BlockHead* head = &stream->block.head;
  const size_t size = sizeof *head + body_size;
  head->magic = kBlockMagic;
  head->kind = kind;
  head->words = (uint32_t)((body_size + rest_size) / sizeof(Word));
  head->number = header()->blocks++;
  head->build = calltape_build;
  head->checksum =
      mix_bytes(mix_bytes(0, &head->kind, size - offsetof(struct BlockHead, kind)), rest, rest_size);
  write_bytes(stream, head, size);
  write_bytes(stream, rest, rest_size);
}

APART void send_summary(struct Stream* stream, enum BlockKind kind) {
  copy_words(&stream->block.body, &stream->summary, sizeof(struct Summary));
  send_block(stream, kind, sizeof(struct Summary), NULL, 0);
}

PRIVATE void send_names(struct Stream* stream) {
  const struct TaskName* name = task_names();
  for (uint32_t left = calltape_setup.names; left != 0; --left) {
    copy_words(&stream->block.body, name++, sizeof *name);
    if (stream->block.body.name.task != 0) send_block(stream, kName, sizeof *name, NULL, 0);
  }
}

APART void set_holds(enum Hold hold) {
  fence();
  for (uint32_t cpu = 0; cpu < calltape_setup.cpus; ++cpu) calltape_ring(cpu)->hold = hold;
}

// The newest records go first, since a dump that is cut short should have those. The lock is free, as it was
// when the send began.
APART void send_ring(struct Stream* stream, uint32_t cpu, bool new_only) {
  struct Ring* ring = calltape_ring(cpu);
  struct Stretch* stretch = &stream->block.body.stretch;
  if (peek(&ring->magic) != kRingMagic) return;
  struct Ring* own = calltape_lock();
  calltape_freeze(ring);
  const uint64_t sent = ring->sent;
  if (!new_only) ring->sent = 0;
  const uint32_t unsent = calltape_unsent(ring);
  uint32_t index = ring->head;
  copy_words(&stretch->context, &ring->context, sizeof ring->context);
  stretch->taken = ring->lap + index;
  stretch->events = stretch->taken - ring->others + ring->dropped;
  stretch->refused = ring->refused;
  stretch->later = 0;
  set_holds(kKept);
  calltape_unlock(own);

  do {
    if (index == 0) index = calltape_setup.capacity;
    uint32_t count = unsent - stretch->later;
    if (count > index) count = index;
    if (count > kMostRecordsInBlock) count = kMostRecordsInBlock;
    index -= count;
    const struct Record* records = records_of(ring) + index;
    send_block(stream, kRecords + cpu, sizeof *stretch, records, count * sizeof *records);
    stretch->later += count;
    while (count != 0) undo(&records[--count], &stretch->context);
  } while (stretch->later != unsent);

  own = calltape_lock();
  calltape_freeze(ring);
  ring->sent = new_only && stream->error == 0 ? stretch->taken : sent;
  set_holds(kKept);
  calltape_unlock(own);
}

PRIVATE int send_rings(CalltapeOutput* output, void* context, bool new_only) {
  struct Ring* ring = calltape_lock();
  if (ring == NULL) return -1;
  if (calltape_sender.ring != NULL) {
    calltape_unlock(ring);
    return -1;
  }
  calltape_sender.ring = ring;
  calltape_sender.task = ring->task;
  calltape_sender.interrupt = current_interrupt(ring);
  set_holds(kKept);
  header()->facts.hz = calltape_port_clock_hz();
  calltape_read_clock(ring);
  struct Stream stream;
  stream.output = output;
  stream.context = context;
  stream.error = 0;
  stream.summary.ticks = now(ring);
  copy_words(&stream.summary.facts, &header()->facts, sizeof(struct Facts));
  calltape_unlock(ring);

  send_summary(&stream, kOpening);
  send_names(&stream);
  for (uint32_t cpu = 0; cpu < calltape_setup.cpus; ++cpu) send_ring(&stream, cpu, new_only);
  send_summary(&stream, kClosing);
  set_holds(kFree);
  calltape_sender.ring = NULL;
  return stream.error;
}

CALLTAPE_SKIP int calltape_send(CalltapeOutput* output, void* context) {
  return send_rings(output, context, true);
}

// ---- As base64

enum { kBytesInLine = 48 };

PRIVATE char base64_digit(uint32_t bits) {
  bits &= 63;
  if (bits >= 62) return bits == 62 ? '+' : '/';
  return (char)(bits < 26 ? 'A' + bits : bits < 52 ? 'a' + bits - 26 : '0' + bits - 52);
}

struct Printer {
  void (*print)(const char* line);
};

// There is no padding, since a line's end says as much.
PRIVATE int print_lines(void* printer, const void* bytes, size_t size) {
  for (const uint8_t *next = bytes, *end = next + size; next != end;) {
    char line[sizeof CALLTAPE_LINE_START + kBytesInLine / 3 * 4 + 2];
    volatile char* out = line;
    for (const char* start = CALLTAPE_LINE_START; *start != 0; ++start) *out++ = *start;
    uint32_t bits = 0;
    uint32_t count = 0;
    for (uint32_t taken = 0; taken < kBytesInLine && next != end; ++taken) {
      bits = bits << 8 | *next++;
      for (count += 8; count >= 6; count -= 6) *out++ = base64_digit(bits >> (count - 6));
    }
    if (count != 0) *out++ = base64_digit(bits << (6 - count));
    *out++ = CALLTAPE_LINE_END;
    *out++ = '\n';
    *out = 0;
    ((struct Printer*)printer)->print(line);
  }
  return 0;
}

CALLTAPE_SKIP int calltape_print(void (*print)(const char* line)) {
  struct Printer printer = {print};
  return calltape_send(print_lines, &printer);
}

// ---- By semihosting

#ifdef __arm__
enum { kOpen = 1, kClose = 2, kWrite = 5, kWriteBinary = 5, kInputOutputError = 5 };

PRIVATE uintptr_t semihost(uintptr_t operation, const uintptr_t* arguments) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const uintptr_t* r1 __asm__("r1") = arguments;
#if defined CALLTAPE_CORTEX_M
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
#elif defined __thumb__
  __asm__ volatile("svc 0xab" : "+r"(r0) : "r"(r1) : "memory", "lr");
#else
  __asm__ volatile("svc 0x123456" : "+r"(r0) : "r"(r1) : "memory", "lr");
#endif
  return r0;
}

PRIVATE int write_to_host(void* file, const void* bytes, size_t size) {
  const uintptr_t arguments[] = {(uintptr_t)file, (uintptr_t)bytes, size};
  return semihost(kWrite, arguments) == 0 ? 0 : kInputOutputError;
}

CALLTAPE_SKIP int calltape_snapshot(const char* path) {
  if (path == NULL) path = "calltape.dump";
  uintptr_t arguments[] = {(uintptr_t)path, kWriteBinary, 0};
  while (((const volatile char*)path)[arguments[2]] != 0) ++arguments[2];
  const uintptr_t file = semihost(kOpen, arguments);
  if (file == UINTPTR_MAX) return kInputOutputError;
  const int error = send_rings(write_to_host, (void*)file, false);
  semihost(kClose, &file);
  return error;
}
#endif
