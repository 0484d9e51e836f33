// A board made of variables for the firmware runtime, and what the reader makes of that runtime's output.
#pragma once

#define CALLTAPE_TRACING
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"
#include <calltape/firmware.h>

#include "runtime/port/baremetal/format.h"
#pragma GCC diagnostic pop

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tools/calls/schedule.h"

namespace calltape::firmware {

inline constexpr uint32_t kFunctions = 6;

struct SeenCall {
  std::string thread;
  std::string caller;
  std::string callee;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;  // -1 if it did not return.

  auto operator<=>(const SeenCall&) const = default;
};
void PrintTo(const SeenCall& call, std::ostream* out);

struct Seen {
  std::vector<SeenCall> calls;                   // Those that began in the tape, sorted.
  std::map<std::string, int64_t> unfinished_at;  // By function.
  std::vector<std::string> marks;
  std::map<std::string, std::string> schedules;  // By thread, as "0 running 20 blocked".
  uint64_t events = 0;
  Catalog catalog;
};

// A tick is a nanosecond. Functions are called f0, f1 and so on.
class Board {
 public:
  Board(uint32_t cpus, uint32_t ring_bytes, unsigned bits = 32, uint32_t names = 5);
  ~Board();

  static void enter(uint32_t function, uintptr_t frame);
  static void exit(uint32_t function, uintptr_t frame);
  // Takes 10 ticks, and 10 more pass after it.
  void call(uint32_t function, uintptr_t frame = 0x20008000);

  // These two append to `output`.
  int send();
  void print();
  [[nodiscard]] std::string ram_image() const;

  static Seen read(const std::string& bytes);

  static thread_local unsigned cpu;
  std::atomic<uint64_t> ticks = 0;
  unsigned clock_bits;
  uint32_t interrupt = 0;  // For calltape_port_interrupt().
  std::string output;
  std::function<void()> in_clock;
  std::function<int()> in_output;
  std::vector<uint64_t> memory;  // The runtime's, and then a guard.
};

}  // namespace calltape::firmware
