#include "runtime/port/linux/flight_tape.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/port/linux/flight_rings.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/own_stacks.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/switches.h"
#include "runtime/port/linux/targets.h"

namespace calltape::runtime {
namespace {

constexpr mode_t kOwnerOnly = 0600;

// The path is `before_pid`, and if `has_pid` the pid and `after_pid`.
std::string_view before_pid;
std::string_view after_pid;
bool has_pid = false;
struct statx file_at_start;
ClockReading first_clocks;
ClockReading last_clocks;
std::atomic<uint64_t> last_clocks_expire;

// Static, since the program may be dying for lack of memory or stack.
std::array<char, PATH_MAX + 32> path;
std::array<Word, Chunk::kWords> still_words;

CALLTAPE_PER_PROCESS Mutex writing{};
CALLTAPE_PER_PROCESS uint32_t snapshot_count = 0;

auto version_of(const struct statx& file) {
  return std::tuple(file.stx_ino, file.stx_size, file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec);
}

void set_path(std::initializer_list<std::string_view> pieces) {
  auto* end = path.begin();
  for (const std::string_view piece : pieces) {
    end = std::copy_n(piece.begin(), std::min<size_t>(piece.size(), path.end() - 1 - end), end);
  }
  *end = '\0';
}

void make_path() { set_path({before_pid, has_pid ? Decimal(process.pid).text() : "", after_pid}); }

// The usual path with a number before its extension, or at its end.
void make_snapshot_path() {
  constexpr std::string_view kExtension = ".tape";
  std::string_view before = before_pid;
  std::string_view after = after_pid;
  if (std::string_view& last = has_pid ? after : before; last.ends_with(kExtension))
    last.remove_suffix(kExtension.size());
  set_path({before, has_pid ? "" : ".", Decimal(process.pid).text(), after, ".",
            Decimal(++snapshot_count).text(), kExtension});
}

class TapeFile final : public PacketWriter {
 public:
  // An older run's tape is replaced. One that was written during this run, by a forked process or a second
  // copy of the runtime, is added to, unless by a snapshot.
  explicit TapeFile(bool replace)
      : descriptor_(open_file(path.data(), O_WRONLY | O_CREAT | O_APPEND, kOwnerOnly)) {
    if (descriptor_ < 0) {
      error_ = static_cast<int>(-descriptor_);
      return;
    }
    sys(SYS_flock, descriptor_, LOCK_EX);
    struct statx file{};
    if (sys(SYS_statx, descriptor_, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &file) != 0 ||
        !S_ISREG(file.stx_mode))
      return;
    sys(SYS_fchmod, descriptor_, kOwnerOnly);
    if (replace || version_of(file) == version_of(file_at_start)) sys(SYS_ftruncate, descriptor_, 0);
  }

  // Returns the first error, or 0.
  int close() {
    flush();
    if (descriptor_ >= 0) {
      sys(SYS_flock, descriptor_, LOCK_UN);
      sys(SYS_close, descriptor_);
    }
    return error_;
  }

  // Counts the events of a list of chunks as it writes them.
  void chunks(const Chunk* chunk) {
    for (; chunk != nullptr; chunk = chunk->next) {
      // Other threads may still be writing, and the checksum must be of what goes into the file.
      const std::span words(still_words.data(), used_words(*chunk));
      std::atomic_thread_fence(std::memory_order_acquire);  // Or ARM could copy before it has measured.
      std::copy_n(chunk->words.begin(), words.size(), words.begin());
      event_count_ += count_events(words);
      events(runtime::process.id, chunk->header, words);
    }
  }

  [[nodiscard]] uint64_t event_count() const { return event_count_; }

 private:
  void write(Bytes bytes) override {
    if (bytes.size() > buffer.size() - buffered_) flush();
    if (bytes.size() <= buffer.size()) {
      std::ranges::copy(bytes, buffer.begin() + buffered_);
      buffered_ += bytes.size();
    } else if (error_ == 0) {
      error_ = write_all(static_cast<int>(descriptor_), bytes);
    }
  }

  void flush() {
    const Bytes bytes(buffer.data(), std::exchange(buffered_, 0));
    if (error_ == 0) error_ = write_all(static_cast<int>(descriptor_), bytes);
  }

  static inline std::array<std::byte, 16384> buffer;
  size_t buffered_ = 0;
  long descriptor_;
  int error_ = 0;
  uint64_t event_count_ = 0;
};

}  // namespace

void choose_tape_path(std::string_view output, std::string_view program) {
  first_clocks = read_clocks();
  if (output.empty()) {
    program.remove_prefix(program.rfind('/') + 1);
    before_pid = lasting_memory().join({absolute_path(program), "."});
    after_pid = ".tape";
    has_pid = true;
    return;
  }
  const size_t mark = output.find("%p");
  has_pid = mark != std::string_view::npos;
  before_pid = absolute_path({output.data(), std::min(mark, output.size())});
  if (has_pid) {
    output.remove_prefix(mark + 2);
    after_pid = lasting_memory().join({output});
  }
}

const ClockReading& clocks_at_start() { return first_clocks; }

const ClockReading& latest_clocks() { return last_clocks; }

void keep_clocks_fresh(uint64_t now_ticks) {
  uint64_t expiry = last_clocks_expire;
  if (now_ticks >= expiry &&
      last_clocks_expire.compare_exchange_strong(expiry, 2 * now_ticks - first_clocks.ticks))
    last_clocks = read_clocks();
}

void note_older_tape() {
  static bool noted = false;
  if (std::exchange(noted, true) && !has_pid) return;
  make_path();
  file_at_start = {};
  sys(SYS_statx, AT_FDCWD, path.data(), 0, STATX_BASIC_STATS, &file_at_start);
}

namespace {

void write_packets(TapeFile& tape, const EndingFacts& ending) {
  wait_for_chunk_switches();
  const Locked locked(process.mutex);
  tape.header();
  tape.clock(first_clocks);
  tape.clock(last_clocks = read_clocks());
  tape.process(process_facts());
  tape.ending(process.id, ending);
  tape.switched_off(process.id, switches.off_since);
  if (ending.signal != 0 || ending.running) write_own_stacks(tape);
  write_modules(tape);
  write_named_targets(tape);
  tape.loss(LossCause::kNoMemory, process.lost_for_memory);
  tape.loss(LossCause::kOldThreads, events_dropped_with_ended_threads());
  for (const Thread* thread = first_thread(); thread != nullptr; thread = thread->next)
    tape.chunks(thread->oldest);
  tape.chunks(first_chunk_of_ended_threads());
  tape.trailer();
}

void write_once(const EndingFacts& ending) {
  const Locked one_at_a_time(writing);
  if (is_stopped()) return;
  stop_recording();
  if (settings().started_off && process.first_slot == nullptr) return;
  make_path();
  TapeFile tape(false);
  write_packets(tape, ending);
  if (const int error = tape.close(); error != 0) {
    const char* reason = strerrordesc_np(error);
    complain({"cannot write ", path.data(), ": ", reason != nullptr ? reason : "unknown error", "; up to ",
              Decimal(tape.event_count()).text(), " events are lost"});
  }
}

}  // namespace

void write_flight_tape(const EndingFacts& ending) {
  if (process.id == 0 || process.pid != current_pid()) return;
  write_once(ending);
  // Untraced, the signal would have ended the process by now. So an exit must not get there first.
  for (int waited_s = 0; ending.signal == 0 && process.dying != 0 && waited_s < 10; ++waited_s)
    futex_wait(process.dying, 1, 1000);
}

int write_flight_snapshot(const char* file) {
  const Locked one_at_a_time(writing);
  if (is_stopped()) return ENOSYS;
  if (file != nullptr) {
    set_path({file});
  } else {
    make_snapshot_path();
  }
  process.writing_tape = 1;
  TapeFile tape(true);
  write_packets(tape, {current_thread_number(), std::nullopt, 0, cpu::ticks(), true});
  process.writing_tape = 0;
  futex_wake(process.writing_tape);
  return tape.close();
}

void write_flight_tape_at_once() {
  const Inside inside;
  if (settings().flight_recorder) write_flight_tape({current_thread_number(), std::nullopt, 0, cpu::ticks()});
}

}  // namespace calltape::runtime
