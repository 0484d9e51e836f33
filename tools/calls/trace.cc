#include "tools/calls/trace.h"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>
#include <queue>
#include <ranges>

#include "tools/calls/clock.h"
#include "tools/calls/problems.h"
#include "tools/calls/saved_stacks.h"
#include "tools/calls/schedule.h"
#include "tools/calls/sites.h"
#include "tools/calls/thread_reader.h"
#include "tools/calls/threads_by_tid.h"
#include "tools/tape/tape_index.h"

namespace calltape {
namespace {

std::vector<std::string> split_command(std::string_view command) {
  if (command.ends_with('\0')) command.remove_suffix(1);
  std::vector<std::string> arguments;
  for (const auto& argument : std::views::split(command, '\0'))
    arguments.emplace_back(argument.begin(), argument.end());
  return arguments;
}

Keeping keeping_of(const proto::Process& facts) {
  if (facts.keeping() == proto::Process::SLOW_CALLS) return Keeping::kSlowCalls;
  return facts.keeping() == proto::Process::NEWEST || facts.flight_recorder() ? Keeping::kNewest
                                                                              : Keeping::kAll;
}

// The decoded tapes, which every reading shares.
struct Tapes {
  explicit Tapes(const std::vector<std::string>& paths) : index(index_tapes(paths)), sites(index, catalog) {
    catalog.problems.insert(catalog.problems.begin(), index.damage.begin(), index.damage.end());
    catalog.damaged = !index.damage.empty();
    if (index.repeats_processes)
      catalog.problems.emplace_back("Some processes are in the tapes twice; they count once.");
    catalog.format_version = index.version;
    for (const TapeReader& file : index.files) catalog.tape_bytes += file.size();
    scales = make_tick_scales(index, catalog);
    const ThreadsByTid tids(index);
    schedule = Schedule(index, tids, scales);
    opening_problems = catalog.problems.size();

    for (const ProcessEntry& process : index.processes)
      process_ids.emplace(process.facts.id(), process_ids.size());
    for (const ProcessEntry& process : index.processes) {
      const proto::Process& facts = process.facts;
      const auto parent = process_ids.find(facts.parent());
      catalog.processes.push_back({facts.pid(),
                                   parent != process_ids.end() ? parent->second : kNone,
                                   split_command(facts.command()),
                                   facts.exact(),
                                   facts.flight_recorder(),
                                   {},
                                   keeping_of(facts)});
    }
    for (const ThreadEntry& thread : index.threads) {
      thread_ids.emplace(std::pair(thread.process, thread.number), catalog.threads.size());
      Thread& facts = catalog.threads.emplace_back();
      facts.process = thread.process;
      facts.tid = thread.tid;
      facts.name = thread.name;
    }
    add_slow_calls();
    samples.emplace(index, tids, sites, catalog);  // Its threads come after those.
  }

  void add_slow_calls() {
    for (ProcessId id = 0; id < index.processes.size(); ++id) {
      for (const proto::SlowCall& call : index.processes[id].slow_calls) {
        const int64_t begin_ns = ns_of(id, call.begin_ticks());
        catalog.slow_calls.push_back({call.rule(), call.function(),
                                      find_thread(call.process(), call.thread()), begin_ns,
                                      std::max(begin_ns, ns_of(id, call.end_ticks())), call.over_limit()});
      }
    }
    std::ranges::sort(catalog.slow_calls, {}, [](const SlowCall& call) {
      return std::pair(call.begin_ns - call.end_ns, call.begin_ns);
    });
  }

  [[nodiscard]] ThreadId find_thread(uint64_t process_id, uint32_t number) const {
    const auto process = process_ids.find(process_id);
    const auto thread =
        process != process_ids.end() ? thread_ids.find({process->second, number}) : thread_ids.end();
    return thread != thread_ids.end() ? thread->second : kNone;
  }

  [[nodiscard]] const TickScale& scale_of(ProcessId process) const {
    return scales[index.processes[process].part];
  }

  [[nodiscard]] int64_t ns_of(ProcessId process, uint64_t ticks) const {
    return scale_of(process).ns(ticks & runtime::kTickMask);
  }

  Catalog catalog;
  TapeIndex index;
  Sites sites;
  std::mutex site_map_mutex;
  std::vector<TickScale> scales;
  Schedule schedule;
  std::optional<SampleIndex> samples;
  size_t opening_problems = 0;
  // Set if a reading showed that each thread gives the same calls when it is read alone. Holds its
  // `library_calls`.
  std::optional<bool> separable_with;
  absl::flat_hash_map<uint64_t, ProcessId> process_ids;
  absl::flat_hash_map<std::pair<ProcessId, uint32_t>, ThreadId> thread_ids;
};

// After a gap or pause a thread is in the middle of calls, which show themselves only later. So a second
// reader goes ahead, by one segment at most.
struct Scout final : CallSink {
  Scout(ThreadReader::Sources sources, const Sites& sites, ThreadId id, ProcessId process)
      : context{*this, sites, false},
        stacks(*this),
        reader(std::move(sources), context, stacks, id, facts, faults) {
    facts.process = process;
  }

  void open(const Call& /*call*/) override {}
  void close(const Call& /*call*/) override {}
  void leaf(const Call& /*call*/) override {}

  StackContext context;
  ProcessStacks stacks;
  Thread facts;
  ReadingFaults faults;
  ThreadReader reader;
};

// One pass over all threads, in the order of their stamps. A thread takes memory only between its first and
// last event.
class Reading {
 public:
  // What only a reading can tell goes into `catalog`, which is that of the tapes or a copy.
  Reading(Tapes& tapes, Catalog& catalog, CallSink& sink, const ReadOptions& options)
      : tapes_(tapes),
        catalog_(catalog),
        options_(options),
        context_{sink, tapes.sites, options.library_calls},
        processes_(catalog_.processes.size()),
        threads_(tapes.index.threads.size()) {
    context_.lookahead = Lookahead(/*trusting=*/options.wants_thread != nullptr);
    for (ThreadId id = 0; id < threads_.size(); ++id) {
      const ThreadEntry& entry = tapes_.index.threads[id];
      Thread& facts = catalog_.threads[id];
      facts.events = facts.stamps = facts.lost_events = facts.waited_ns = facts.marks = facts.counter_values =
          0;
      facts.last_stack.clear();
      ++processes_[entry.process].threads_left;
      queue_.emplace(tapes_.ns_of(entry.process, entry.first_ticks), id);
      const ThreadId parent = tapes_.find_thread(entry.parent_process, entry.parent_thread);
      if (parent == kNone) continue;
      threads_[parent].forks.push_back({entry.fork_ticks, &threads_[id].inherited});
      threads_[parent].is_parent = true;
    }
    for (const SlowCall& call : catalog_.slow_calls) {
      if (call.thread == kNone) continue;
      threads_[call.thread].slow_calls.push_back(
          {tapes.sites.find_name(call.function), call.begin_ns, call.end_ns});
    }
  }

  void run() {
    // Long enough that progress costs nothing, short enough that it is smooth.
    constexpr int64_t kLongestTurnNs = 20'000'000;
    catalog_.duration_ns = 0;
    uint64_t bytes_reported = 0;
    while (!queue_.empty()) {
      const auto [time_ns, id] = queue_.top();
      queue_.pop();
      if (options_.wants_thread && !threads_[id].is_parent && !options_.wants_thread(id)) {
        release_thread(id);
        continue;
      }
      const int64_t limit_ns =
          std::min(time_ns + kLongestTurnNs, queue_.empty() ? INT64_MAX : queue_.top().first);
      if (threads_[id].reader == nullptr) start_thread(id);
      if (const std::optional<int64_t> next_ns = threads_[id].reader->read_until(limit_ns)) {
        queue_.emplace(*next_ns, id);
      } else {
        finish_thread(id);
      }
      if (options_.progress &&
          std::exchange(bytes_reported, prefetcher_.bytes_done) != prefetcher_.bytes_done) {
        options_.progress(static_cast<double>(bytes_reported) /
                          static_cast<double>(tapes_.index.event_bytes));
      }
    }
    for (ThreadId id = threads_.size(); id < catalog_.threads.size(); ++id) {  // Only samples know these.
      if (const std::unique_ptr<SamplePlacer> samples = samples_of(id)) samples->finish({});
      context_.sink.thread_ended(id);
    }
    for (ProcessId id = 0; id < processes_.size(); ++id) catalog_.processes[id].ending = ending_of(id);
    catalog_.problems.resize(tapes_.opening_problems);
    describe_problems(tapes_.index, faults_, catalog_);
  }

  // Whether each thread that was read would have given the same calls without the others.
  [[nodiscard]] bool was_separable() const {
    return !context_.entangled && !context_.lookahead.has_objected();
  }

 private:
  struct ProcessState {
    size_t threads_left = 0;
    std::shared_ptr<const SiteMap> site_map;
    std::unique_ptr<ProcessStacks> stacks;
    // The thread that most likely ended the process.
    ThreadId last_thread = kNone;
    std::pair<bool, int64_t> last_rank;
    std::optional<CalleeKind> last_callee;
  };
  struct ThreadState {
    std::vector<ForkPoint> forks;
    std::vector<Frame> inherited;
    std::vector<GapBridge::Span> slow_calls;
    std::unique_ptr<ThreadReader> reader;
    std::unique_ptr<Scout> scout;
    bool is_parent = false;
  };

  void start_thread(ThreadId id) {
    const ThreadEntry& entry = tapes_.index.threads[id];
    const ProcessEntry& process_entry = tapes_.index.processes[entry.process];
    ProcessState& process = processes_[entry.process];
    if (process.stacks == nullptr) {
      process.stacks = std::make_unique<ProcessStacks>(context_.sink);
      const std::scoped_lock lock(tapes_.site_map_mutex);
      process.site_map = tapes_.sites.map_of(process_entry);
    }
    ThreadState& thread = threads_[id];
    std::ranges::sort(thread.forks, std::greater(), &ForkPoint::ticks);
    ThreadReader::Sources sources = sources_of(id);
    sources.forks = std::move(thread.forks);
    sources.inherited = std::move(thread.inherited);
    sources.slow_calls = std::move(thread.slow_calls);
    sources.samples = samples_of(id);
    sources.scout = [this, id](uint64_t segment) { return find_earlier_frames(id, segment); };
    thread.reader = std::make_unique<ThreadReader>(std::move(sources), context_, *process.stacks, id,
                                                   catalog_.threads[id], faults_);
  }

  [[nodiscard]] std::unique_ptr<SamplePlacer> samples_of(ThreadId id) const {
    if (!context_.sink.takes_samples() || !tapes_.samples->has_samples(id)) return nullptr;
    return std::make_unique<SamplePlacer>(*tapes_.samples, id, tapes_.scale_of(catalog_.threads[id].process),
                                          context_.sink);
  }

  ThreadReader::Sources sources_of(ThreadId id) {
    const ThreadEntry& entry = tapes_.index.threads[id];
    const ProcessEntry& process = tapes_.index.processes[entry.process];
    const SiteMap& site_map = *processes_[entry.process].site_map;
    const std::optional<proto::SwitchedOff>& switched = process.switched_off;
    return {.feed = EventFeed(*tapes_.index.parts[process.part].file, entry, site_map, prefetcher_),
            .site_map = site_map,
            .scale = tapes_.scale_of(entry.process),
            .forks = {},
            .inherited = {},
            .slow_calls = {},
            .keeping = catalog_.processes[entry.process].keeping,
            .switched_ns = switched && switched->ticks() != 0
                               ? std::optional(tapes_.ns_of(entry.process, switched->ticks()))
                               : std::nullopt,
            .ever_some_off = switched && switched->some_functions_off(),
            .scout = {}};
  }

  std::vector<Frame> find_earlier_frames(ThreadId id, uint64_t segment) {
    std::unique_ptr<Scout>& scout = threads_[id].scout;
    if (scout == nullptr)
      scout = std::make_unique<Scout>(sources_of(id), tapes_.sites, id, catalog_.threads[id].process);
    const uint64_t bytes_done = prefetcher_.bytes_done;
    std::vector<Frame> frames = scout->reader.earlier_frames(segment);
    prefetcher_.bytes_done = bytes_done;
    return frames;
  }

  void finish_thread(ThreadId id) {
    const ProcessId process_id = catalog_.threads[id].process;
    ProcessState& process = processes_[process_id];
    ThreadReader* reader = threads_[id].reader.get();
    const std::optional<CalleeKind> callee = reader->last_callee();
    const std::pair rank(callee && ends_process(*callee), reader->now_ns());
    if (process.last_thread == kNone || rank > process.last_rank) {
      process.last_thread = id;
      process.last_rank = rank;
      process.last_callee = callee;
    }
    // After an exec the ending is that of another program.
    const std::optional<proto::Ending>& ending = tapes_.index.processes[process_id].ending;
    const bool ending_applies = ending && callee != CalleeKind::kExecs && tapes_.index.damage.empty();
    const uint64_t ended_ticks = tapes_.index.threads[id].ended_ticks;
    catalog_.threads[id].deleted = ended_ticks != 0;
    const int64_t end_ns = ended_ticks != 0 ? tapes_.ns_of(process_id, ended_ticks)
                           : ending_applies ? tapes_.ns_of(process_id, ending->ticks())
                                            : 0;
    reader->finish(end_ns);
    catalog_.duration_ns = std::max({catalog_.duration_ns, reader->now_ns(), end_ns});
    context_.sink.thread_ended(id);
    release_thread(id);
  }

  void release_thread(ThreadId id) {
    threads_[id].reader.reset();
    threads_[id].scout.reset();
    ProcessState& process = processes_[catalog_.threads[id].process];
    if (--process.threads_left != 0 || process.stacks == nullptr) return;
    process.stacks->parked.abandon_all();
    process.stacks.reset();
    process.site_map.reset();
  }

  [[nodiscard]] Ending ending_of(ProcessId id) const {
    const ProcessState& process = processes_[id];
    const std::optional<proto::Ending>& recorded = tapes_.index.processes[id].ending;
    Ending ending;
    ending.thread = process.last_thread;
    if (recorded && recorded->running()) {
      ending.kind = Ending::Kind::kRunning;
    } else if (process.last_callee == CalleeKind::kExecs) {
      ending.kind = Ending::Kind::kExec;
    } else if (recorded) {
      const ThreadId thread = tapes_.find_thread(recorded->process(), recorded->thread());
      if (thread != kNone) ending.thread = thread;
      ending.fatal_error = recorded->fatal_error();
      ending.kind = recorded->signal() != 0 || !ending.fatal_error.empty() ? Ending::Kind::kSignal
                                                                           : Ending::Kind::kExited;
      if (recorded->signal() != 0) ending.code = static_cast<int>(recorded->signal());
      if (recorded->signal() == 0 && recorded->has_status())
        ending.code = static_cast<int>(recorded->status());
    } else if (process.last_callee == CalleeKind::kExits) {
      ending.kind = Ending::Kind::kExited;
    }
    return ending;
  }

  Tapes& tapes_;
  Catalog& catalog_;
  ReadOptions options_;
  StackContext context_;
  ReadingFaults faults_;
  std::vector<ProcessState> processes_;
  Prefetcher prefetcher_;  // After the site maps, which its threads use.
  std::vector<ThreadState> threads_;
  using Turn = std::pair<int64_t, ThreadId>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> queue_;
};

}  // namespace

class Trace::Reader : public Tapes {
  using Tapes::Tapes;
};

Trace::Trace(const std::vector<std::string>& paths) : reader_(std::make_unique<Reader>(paths)) {}

Trace::~Trace() = default;

const Catalog& Trace::catalog() const { return reader_->catalog; }

const Schedule& Trace::schedule() const { return reader_->schedule; }

SavedStacks Trace::saved_stacks(ProcessId process) const {
  const ProcessEntry& entry = reader_->index.processes[process];
  return read_saved_stacks(*reader_->index.parts[entry.part].file, entry.stack_packets,
                           reader_->scale_of(process));
}

void Trace::read(CallSink& sink, ReadOptions options) {
  std::future<void> other_reading;
  if (options.other_sink != nullptr) {
    other_reading = std::async(std::launch::async, [&, copy = reader_->catalog]() mutable {
      Reading(*reader_, copy, *options.other_sink, {.library_calls = options.library_calls}).run();
    });
  }
  if (options.wants_thread && reader_->separable_with == options.library_calls) {
    Catalog copy = reader_->catalog;
    Reading(*reader_, copy, sink, options).run();
  } else {
    options.wants_thread = nullptr;
    Reading reading(*reader_, reader_->catalog, sink, options);
    reading.run();
    if (reading.was_separable()) reader_->separable_with = options.library_calls;
  }
  if (other_reading.valid()) other_reading.get();
}

}  // namespace calltape
