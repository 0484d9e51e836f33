#include "tools/record/record.h"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <map>

#include "runtime/port/linux/crash.h"
#include "runtime/port/linux/system.h"
#include "tools/record/child.h"
#include "tools/record/drain/open_session.h"
#include "tools/record/drain/process_drain.h"
#include "tools/record/keep/keep_all.h"
#include "tools/record/keep/keep_newest.h"
#include "tools/record/outcome.h"
#include "tools/record/pattern_check.h"
#include "tools/record/sample/sampler.h"
#include "tools/record/slow/keep_slow.h"
#include "tools/record/snapshot/live_stacks.h"
#include "tools/record/snapshot/snapshot_service.h"
#include "tools/record/tell_user.h"

namespace calltape {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kExitCheckInterval = 10ms;
constexpr auto kLongestCheckpointInterval = 1s;
// How long untraced descendants get to start a traced program, once nothing else is left to wait for.
constexpr auto kDescendantGrace = 1s;

// After a chunk, the next is waited for without being woken, if the backlog has room for those that come
// meanwhile.
constexpr timespec kNap = {0, 300'000};
constexpr uint64_t kLeastBacklogForNaps = 4 << 20;

bool keeps_all(const RecordOptions& options) { return options.slow.empty() && options.ring_bytes == 0; }

// A service that is recorded for weeks should not stand still each time the recorder is kept off its core.
uint64_t backlog_bytes(const RecordOptions& options) {
  return options.backlog_bytes.value_or(keeps_all(options) ? 4 << 20 : 16 << 20);
}

std::vector<std::string> environment_for(const RecordOptions& options, const OpenSession& session) {
  std::vector<std::string> variables = {session.variable()};
  if (options.off) variables.emplace_back("CALLTAPE=off");
  for (const SwitchOption& option : kSwitchOptions) {
    std::string patterns;
    for (uint32_t index = 0; index < options.switches.size(); ++index) {
      if (const auto [kind, pattern] = options.switches[index]; kind == option.kind)
        patterns.append(patterns.empty() ? "=" : ",").append(pattern);
    }
    if (!patterns.empty()) variables.push_back(option.variable + patterns);
  }
  return variables;
}

// Its last activity comes after its end.
struct SampledProcess {
  uint64_t id = 0;
  bool was_off = false;
  std::optional<uint64_t> silent_since = std::nullopt;
  int news_since_end = 0;

  void look_at(const ProcessDrain& process) {
    was_off = process.was_switched_off();
    silent_since = process.silent_since();
  }
};

class Recorder {
 public:
  Recorder(const RecordOptions& options, const OpenSession& session, Child& child, TapeWriter& writer,
           Sampler* sampler)
      : options_(options),
        session_(session),
        child_(child),
        writer_(writer),
        sampler_(sampler),
        patterns_(options),
        snapshots_(session.shared(), writer) {
    const runtime::ClockReading start = runtime::read_clocks();
    // A file that gets its tape later says meanwhile that its writer is running.
    if (keeps_all(options) || writer.is_regular_file()) writer.begin();
    if (keeps_all(options)) {
      output_.emplace(writer).add_clock(start);
      keeper_ = std::make_unique<KeepAll>(*output_);
    } else if (options.slow.empty()) {
      keeper_ = std::make_unique<KeepNewest>(options.ring_bytes, start, writer);
    } else {
      keeper_ = std::make_unique<KeepSlow>(options, start, writer);
    }
    if (sampler_ != nullptr) sampler_->start();
  }

  // Returns the program's wait status.
  int run() {
    runtime::Session& shared = session_.shared();
    const bool naps = backlog_bytes(options_) >= kLeastBacklogForNaps;
    while (true) {
      const uint32_t news = shared.news;
      accept_pools();
      bool busy = false;
      for (auto& [id, process] : processes_) busy |= process.drain();
      do_periodic_work();
      snapshots_.serve([this] {
        if (sampler_ != nullptr) add_activity(sampler_->take_all());
        std::vector<proto::Packet> stacks = live_stacks();
        Present present = look();
        present.stacks = std::move(stacks);
        return keeper_->snapshot(present);
      });
      if (is_over()) break;
      if (busy) {
        if (naps) runtime::sys(SYS_futex, &shared.news, FUTEX_WAIT, news, &kNap);
        continue;
      }
      shared.sleeping = 1;
      runtime::futex_wait(shared.news, news, status_ ? 2 : kExitCheckInterval.count());
      shared.sleeping = 0;
    }
    finish();
    return status_.value_or(0);
  }

 private:
  void add_packet(proto::Packet packet) {
    if (packet.has_process()) {
      outcome_.has_processes = true;
      if (sampler_ != nullptr) sampled_[packet.process().pid()] = {packet.process().id()};
      if (std::cmp_equal(packet.process().pid(), child_.pid())) child_process_ = packet.process().id();
    }
    outcome_.has_crashed |= packet.ending().signal() != 0;
    if (packet.has_image() && images_.insert(packet.image().id()).second) patterns_.add_image(packet.image());
    keeper_->add_packet(std::move(packet));
  }

  // A process that is switched off, perhaps for weeks, adds nothing to the tape.
  void add_activity(std::vector<SamplingNews> all_news) {
    if (all_news.empty()) return;
    std::map<uint32_t, std::optional<uint64_t>> silent_since;
    for (auto& [pid, process] : sampled_) {
      if (const auto drain = processes_.find(process.id); drain != processes_.end()) {
        process.look_at(drain->second);
      } else {
        ++process.news_since_end;
      }
      if (process.was_off) silent_since[pid] = process.silent_since;
    }
    std::erase_if(sampled_, [](const auto& entry) { return entry.second.news_since_end > 1; });
    for (SamplingNews& news : all_news) {
      for (ThreadActivity& activity : news.threads) {
        const auto silent = silent_since.find(activity.pid);
        if (silent == silent_since.end()) continue;
        silent->second ? activity.drop_after(*silent->second) : activity.repeat_state();
      }
      std::erase_if(news.threads, std::mem_fn(&ThreadActivity::empty));
      outcome_.lost_samples = news.totals.lost();
      keeper_->add_activity(std::move(news));
    }
  }

  [[nodiscard]] std::vector<proto::Packet> losses() const {
    std::vector<proto::Packet> packets;
    PacketDecoder add = collect_into(packets);
    add.loss(runtime::LossCause::kNoMemory, session_.shared().lost_for_memory);
    add.loss(runtime::LossCause::kOtherVersion, session_.shared().other_versions);
    return packets;
  }

  [[nodiscard]] std::vector<proto::Packet> live_stacks() {
    end_gone_processes();
    std::vector<proto::Packet> packets;
    PacketDecoder add = collect_into(packets);
    for (const auto& [id, pid] : native_pids_) write_live_stacks(pid, id, add);
    return packets;
  }

  Present look() {
    Present present{runtime::cpu::ticks(), {}, losses()};
    end_gone_processes();
    for (auto& [id, process] : processes_) present.processes.push_back(process.look());
    return present;
  }

  void end_gone_processes() {
    for (auto entry = processes_.begin(); entry != processes_.end();) {
      const bool gone = entry->second.check_if_gone();
      if (gone) {
        end_process(entry->second);
        native_pids_.erase(entry->first);
      }
      entry = gone ? processes_.erase(entry) : std::next(entry);
    }
  }

  void end_process(ProcessDrain& process) {
    if (process.was_switched_off()) {
      for (auto& [pid, sampled] : sampled_) {
        if (sampled.id == process.id()) sampled.look_at(process);
      }
    }
    process.finish();
    outcome_.has_events |= process.has_events();
    outcome_.was_off |= process.was_switched_off();
  }

  void accept_pools() {
    for (std::atomic<uint32_t>& slot : session_.shared().new_pools) {
      if (slot.load(std::memory_order_relaxed) == 0) continue;
      std::optional<SharedSegment> segment = SharedSegment::attach(static_cast<int>(slot.exchange(0) - 1));
      if (!segment || segment->size() < runtime::area_bytes(1)) continue;
      const auto& pool = *static_cast<const runtime::Pool*>(segment->memory());
      const uint32_t chunks = pool.chunks;
      if (chunks > runtime::Pool::kMostChunks || runtime::area_bytes(chunks) != segment->size()) continue;
      if (!processes_.contains(pool.process) && pool.clock.ticks_per_second == 0)
        native_pids_[pool.process] = segment->creating_process();
      const PacketHandler handler = [this](proto::Packet packet) { add_packet(std::move(packet)); };
      processes_.try_emplace(pool.process, pool.process, *keeper_, handler)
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
      if (sampler_ != nullptr) add_activity(sampler_->take_ready());
      if (keeper_->watches_the_present()) {
        keeper_->review(look());
      } else {
        end_gone_processes();
      }
      next_exit_check_ = Clock::now() + kExitCheckInterval;
    }
    if (now >= next_checkpoint_) {
      // Often at first, so that even a tape that is cut short early tells the length of a tick.
      next_checkpoint_ = now + std::clamp<Clock::duration>(now - started_, 1ms, kLongestCheckpointInterval);
      for (auto& [id, process] : processes_) process.review_held_chunks();
      keeper_->checkpoint();
      if (now - started_ > kLongestCheckpointInterval) remove_orphaned_pools();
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
    const bool whole = session_.shared().door == runtime::Session::kClosed || !session_.has_members();
    if (sampler_ != nullptr) add_activity(sampler_->take_all());
    end_gone_processes();
    PacketDecoder add([this](proto::Packet packet) { keeper_->add_packet(std::move(packet)); });
    for (auto& [id, process] : processes_) end_process(process);
    if (const int status = status_.value_or(0); child_process_ != 0) {
      add.ending(
          child_process_,
          WIFSIGNALED(status)
              ? runtime::EndingFacts{0, std::nullopt, static_cast<uint32_t>(WTERMSIG(status)), end_ticks_}
              : runtime::EndingFacts{0, WEXITSTATUS(status), 0, end_ticks_});
    }
    for (proto::Packet& packet : losses()) keeper_->add_packet(std::move(packet));
    try {
      keeper_->finish(whole);
      outcome_.write_error = writer_.first_error();
    } catch (const std::system_error& failure) {
      outcome_.write_error = failure.code().value();
    }
    pools_made_ = session_.shared().pools_made;
    remove_orphaned_pools();

    const runtime::Session& shared = session_.shared();
    outcome_.whole = whole;
    outcome_.lost_for_memory = shared.lost_for_memory;
    outcome_.other_versions = shared.other_versions;
    if (output_) outcome_.unwritten_events = output_->unwritten_events();
    if (const int status = status_.value_or(0); child_process_ != 0 && WIFSIGNALED(status))
      outcome_.program_faulted = runtime::is_fault(WTERMSIG(status));
    tell_outcome(outcome_, options_, patterns_, writer_);
  }

  const RecordOptions& options_;
  const OpenSession& session_;
  Child& child_;
  TapeWriter& writer_;
  Sampler* sampler_;                  // May be null.
  std::optional<TapeOutput> output_;  // If all is kept.
  std::unique_ptr<Keeper> keeper_;
  PatternCheck patterns_;
  SnapshotService snapshots_;
  std::map<uint64_t, ProcessDrain> processes_;
  std::map<uint32_t, SampledProcess> sampled_;  // By pid.
  std::map<uint64_t, pid_t> native_pids_;  // As the recorder sees them. An emulator's own stacks say nothing.
  std::set<uint64_t> images_;
  uint64_t child_process_ = 0;  // The last traced program that had the child's pid.
  Outcome outcome_;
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
  // Pieces come and go by the thousand each second. Memory that went back to the kernel would fault in again.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  TapeWriter writer(options.output);
  const OpenSession session(options.exact, options.crash_stacks, backlog_bytes(options));
  std::unique_ptr<Sampler> sampler;
  Child child(options.command, environment_for(options, session), session.shared().news, [&](pid_t pid) {
    if (options.sample_rate == 0U) return;
    sampler = Sampler::open(pid, options.sample_rate.value_or(kUsualSampleRate),
                            /*may_slow_down=*/!options.sample_rate);
  });
  if (child.start_error() != 0) {
    tell_user("cannot run {}: {}", options.command.front(), std::strerror(child.start_error()));
    return child.start_error() == ENOENT ? 127 : 126;
  }
  const int status = Recorder(options, session, child, writer, sampler.get()).run();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace calltape
