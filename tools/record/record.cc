#include "tools/record/record.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <map>
#include <random>

#include "runtime/port/linux/session.h"
#include "runtime/port/linux/system.h"
#include "tools/record/child.h"
#include "tools/record/process_drain.h"
#include "tools/record/shared_segment.h"
#include "tools/record/tape_output.h"

namespace calltape {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kExitCheckInterval = 10ms;
constexpr auto kLongestCheckpointInterval = 1s;
// How long untraced descendants get to start a traced program, once nothing else is left to wait for.
constexpr auto kDescendantGrace = 1s;

template <typename... Arguments>
void tell_user(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  // Not fmt::print, which throws if stderr is closed or full.
  std::fputs(("calltape: " + fmt::format(format, std::forward<Arguments>(arguments)...) + "\n").c_str(),
             stderr);
}

// The recorder's side of a runtime::Session.
class OpenSession {
 public:
  explicit OpenSession(const RecordOptions& options)
      : segment_(SharedSegment::create(sizeof(runtime::Session))) {
    runtime::Session& session = shared();
    std::random_device random;
    session.token = uint64_t{random()} << 32 | random();
    session.version = runtime::kSessionVersion;
    session.exact = options.exact ? 1 : 0;
    session.backlog_chunks =
        std::clamp<uint64_t>(options.backlog_bytes / runtime::kChunkBytes, 1, UINT32_MAX / 2);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&session.recorder, &attributes);
    pthread_mutex_lock(&session.recorder);
  }
  ~OpenSession() { pthread_mutex_unlock(&shared().recorder); }
  OpenSession(const OpenSession&) = delete;
  OpenSession& operator=(const OpenSession&) = delete;

  [[nodiscard]] runtime::Session& shared() const {
    return *static_cast<runtime::Session*>(segment_.memory());
  }

  [[nodiscard]] std::string variable() const {
    return fmt::format("{}={}:{}", runtime::kSessionVariable, segment_.id(), shared().token);
  }

  [[nodiscard]] bool has_members() const { return segment_.is_shared(); }

  // Succeeds if no process has joined, and then none can.
  [[nodiscard]] bool try_close() const {
    shared().door = runtime::Session::kClosing;
    shared().door = has_members() ? runtime::Session::kOpen : runtime::Session::kClosed;
    return shared().door == runtime::Session::kClosed;
  }

 private:
  SharedSegment segment_;
};

class Recorder {
 public:
  Recorder(const OpenSession& session, Child& child, TapeWriter& writer)
      : session_(session), child_(child), writer_(writer), output_(writer) {}

  // Returns the program's wait status.
  int run() {
    runtime::Session& shared = session_.shared();
    while (true) {
      const uint32_t news = shared.news;
      accept_pools();
      bool busy = false;
      for (auto& [id, process] : processes_) busy |= process.drain();
      do_periodic_work();
      if (is_over()) break;
      if (busy) continue;
      shared.sleeping = 1;
      runtime::futex_wait(shared.news, news, status_ ? 2 : kExitCheckInterval.count());
      shared.sleeping = 0;
    }
    finish();
    return status_.value_or(0);
  }

 private:
  void accept_pools() {
    for (std::atomic<uint32_t>& slot : session_.shared().new_pools) {
      if (slot.load(std::memory_order_relaxed) == 0) continue;
      std::optional<SharedSegment> segment = SharedSegment::attach(static_cast<int>(slot.exchange(0) - 1));
      if (!segment || segment->size() < runtime::area_bytes(1)) continue;
      const auto& pool = *static_cast<const runtime::Pool*>(segment->memory());
      const uint32_t chunks = pool.chunks;
      if (chunks > runtime::Pool::kMostChunks || runtime::area_bytes(chunks) != segment->size()) continue;
      processes_.try_emplace(pool.process, pool.process, output_)
          .first->second.add_pool(std::move(*segment), chunks);
    }
    ++session_.shared().offers_seen;
  }

  // Pools that were begun before the previous call have had ample time to be marked for removal.
  void remove_orphaned_pools() {
    const runtime::Session& shared = session_.shared();
    for (const uint32_t end = std::exchange(pools_made_, shared.pools_made); pools_checked_ != end;
         ++pools_checked_) {
      SharedSegment::remove_orphan(runtime::pool_key(shared.token, pools_checked_), runtime::area_bytes(1));
    }
  }

  void do_periodic_work() {
    const Clock::time_point now = Clock::now();
    if (now >= next_exit_check_) {
      next_exit_check_ = now + kExitCheckInterval;
      for (auto entry = processes_.begin(); entry != processes_.end();) {
        const bool gone = entry->second.is_gone();
        if (gone) entry->second.finish();
        entry = gone ? processes_.erase(entry) : std::next(entry);
      }
    }
    if (now >= next_checkpoint_) {
      // Often at first, so that even a tape that is cut short early tells the length of a tick.
      next_checkpoint_ = now + std::clamp<Clock::duration>(now - started_, 1ms, kLongestCheckpointInterval);
      output_.checkpoint();
      if (now - started_ > kLongestCheckpointInterval) remove_orphaned_pools();
      for (auto& [id, process] : processes_) process.flush();
    }
  }

  bool is_over() {
    if (!status_) {
      status_ = child_.status();
      if (!status_) return false;
      end_ticks_ = runtime::cpu::ticks();
      last_member_seen_ = ended_ = Clock::now();
    }
    if (Child::interrupted()) return true;
    const Clock::time_point now = Clock::now();
    if (session_.has_members()) {
      last_member_seen_ = now;
      if (now - ended_ > 2s && isatty(STDERR_FILENO) != 0 && !std::exchange(said_waiting_, true)) {
        tell_user("the program has ended; waiting for its traced descendants (Ctrl-C stops recording)");
      }
      return false;
    }
    if (now - last_member_seen_ < kDescendantGrace && child_.may_have_descendants()) return false;
    return session_.try_close();
  }

  void finish() {
    const bool whole = !session_.has_members();
    for (auto& [id, process] : processes_) process.finish();
    output_.add_ending(child_.pid(), status_.value_or(0), end_ticks_);
    const runtime::Session& shared = session_.shared();
    output_.add_loss(proto::Loss::NO_MEMORY, shared.lost_for_memory);
    output_.add_loss(proto::Loss::OTHER_VERSION, shared.other_versions);
    output_.finish(whole);
    pools_made_ = shared.pools_made;
    remove_orphaned_pools();

    if (!whole) tell_user("stopped while traced processes still run; they go on unrecorded");
    if (writer_.first_error() != 0) {
      tell_user("cannot write {}: {}; {} events are lost", writer_.path(),
                std::strerror(writer_.first_error()), output_.unwritten_events());
    }
    if (shared.lost_for_memory != 0) {
      tell_user("{} events are lost: there was no shared memory for a ring", shared.lost_for_memory.load());
    } else if (shared.other_versions != 0) {
      tell_user(
          "{} processes were built by another version of calltape and are not in the tape; rebuild them",
          shared.other_versions.load());
    } else if (output_.process_count() == 0) {
      tell_user(
          "nothing was recorded: the program was not built with `calltape cc`, is setuid, or ran with "
          "CALLTAPE=off");
    } else if (!output_.has_events()) {
      tell_user(
          "nothing was recorded: no traced function ran; compile with `calltape cc` too, not only link, and "
          "check --only and --skip");
    } else if (writer_.first_error() == 0 && isatty(STDERR_FILENO) != 0) {
      tell_user("wrote {} ({:.1f} MB)", writer_.path(), static_cast<double>(writer_.size()) / 1e6);
    }
  }

  const OpenSession& session_;
  Child& child_;
  TapeWriter& writer_;
  TapeOutput output_;
  std::map<uint64_t, ProcessDrain> processes_;
  std::optional<int> status_;
  uint64_t end_ticks_ = 0;
  uint32_t pools_made_ = 0;
  uint32_t pools_checked_ = 0;
  bool said_waiting_ = false;
  const Clock::time_point started_ = Clock::now();
  Clock::time_point next_exit_check_;
  Clock::time_point next_checkpoint_ = started_ + 1ms;
  Clock::time_point ended_;
  Clock::time_point last_member_seen_;
};

}  // namespace

int record(const RecordOptions& options) {
  if (options.ring_bytes != 0 && options.ring_bytes < runtime::kChunkBytes) {
    throw std::runtime_error(fmt::format("--ring must be at least {}K", runtime::kChunkBytes / 1024));
  }
  TapeWriter writer(options.output);
  const OpenSession session(options);
  Child child(options.command, session.variable(), session.shared().news);
  if (child.start_error() != 0) {
    tell_user("cannot run {}: {}", options.command.front(), std::strerror(child.start_error()));
    return child.start_error() == ENOENT ? 127 : 126;
  }
  const int status = Recorder(session, child, writer).run();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace calltape
