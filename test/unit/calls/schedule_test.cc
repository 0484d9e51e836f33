// Time off the processor, and readings of several threads.
#include "tools/calls/schedule.h"

#include <gmock/gmock.h>

#include "test/unit/calls/scripted_tape.h"
#include "tools/analysis/causes.h"
#include "tools/analysis/replay_sequencer.h"
#include "tools/export/context_switches.h"

namespace calltape {
namespace {

using proto::Scheduling;
using testing::ElementsAre;
using testing::Pair;

struct Change {
  uint64_t ticks;
  Scheduling::Change change;
  uint32_t cpu = 0;
};

class ScheduleTest : public testing::Test {
 protected:
  ~ScheduleTest() override { unlink(path_.c_str()); }

  void add_packet(uint32_t tid, std::initializer_list<Change> changes) {
    Scheduling& packet = *tape.packet().mutable_scheduling();
    packet.set_tid(tid);
    uint64_t before = 0;
    for (const Change& change : changes) {
      packet.add_steps(change.ticks - std::exchange(before, change.ticks));
      packet.add_changes(change.change);
      packet.add_cpus(change.cpu);
    }
  }

  void add_call(const std::string& function, uint64_t from, uint64_t to) {
    tape.enter(function, 64).stamp(from).exit(function, 64).stamp(to);
  }

  Trace& open() {
    std::ofstream(path_, std::ios::binary) << tape.bytes();
    return trace_.emplace(std::vector{path_});
  }

  ScriptedTape tape;

 private:
  std::string path_ = fmt::format("{}schedule-{}.tape", testing::TempDir(), getpid());
  std::optional<Trace> trace_;
};

std::vector<std::string> spans_of(const Trace& trace, ThreadId thread, int64_t from_ns, int64_t to_ns) {
  std::vector<std::string> spans;
  for_each_span_off_cpu(trace.schedule().changes_of(thread), from_ns, to_ns, [&](const OffCpuSpan& span) {
    spans.push_back(fmt::format("{} {}-{}", name_of(span.state), span.from_ns, span.to_ns));
  });
  return spans;
}

TEST_F(ScheduleTest, SpansCrossPacketsAndAreCutToTheRange) {
  add_call("f", 0, 1000);
  add_packet(1, {{100, Scheduling::BLOCKS}, {200, Scheduling::RUNS}, {300, Scheduling::PREEMPTED}});
  add_packet(1, {{450, Scheduling::RUNS}, {500, Scheduling::UNKNOWN}, {600, Scheduling::BLOCKS}});
  EXPECT_THAT(spans_of(open(), 0, 150, 700),
              ElementsAre("blocked 150-200", "preempted 300-450", "unknown 500-600", "blocked 600-700"));
}

TEST_F(ScheduleTest, AReusedTidGoesToTheThreadThatHadItThen) {
  add_call("f", 0, 400);
  proto::Events& later = *tape.packet().mutable_events();
  later.set_process(ScriptedTape::kProcess);
  later.set_thread(2);
  later.set_tid(1);
  later.set_chunks(1);
  later.set_ticks(500);
  add_packet(1, {{100, Scheduling::BLOCKS}, {200, Scheduling::RUNS}, {600, Scheduling::BLOCKS}});
  add_packet(1, {{700, Scheduling::RUNS}});
  const Trace& trace = open();
  EXPECT_THAT(spans_of(trace, 0, 0, 1000), ElementsAre("blocked 100-200"));
  EXPECT_THAT(spans_of(trace, 1, 0, 1000), ElementsAre("blocked 600-700"));
}

TEST_F(ScheduleTest, ReplaySumsItOverFoldedCalls) {
  tape.enter("main", 0).stamp(0);
  add_call("f", 100, 200);
  add_call("f", 300, 400);
  tape.exit("main", 0).stamp(900);
  add_packet(1, {{110, Scheduling::BLOCKS},
                 {150, Scheduling::RUNS},
                 {310, Scheduling::PREEMPTED},
                 {317, Scheduling::RUNS},
                 {500, Scheduling::BLOCKS},
                 {800, Scheduling::RUNS}});
  struct Printer final : ThreadPrinter {
    explicit Printer(ByteBuffer& text) : out(text) {}
    void print(const ReplayLine& line, size_t /*depth*/) override {
      const OffCpu off_cpu = line.extras ? line.extras->off_cpu : OffCpu();
      out.append("x", line.count, " ", off_cpu[CpuState::kBlocked], "+", off_cpu[CpuState::kPreempted], "; ");
    }
    ByteBuffer& out;
  };
  Trace& trace = open();
  std::string lines;
  SequencerOptions options;
  options.schedule = &trace.schedule();
  options.make_printer = [](ThreadId, ByteBuffer& out) { return std::make_unique<Printer>(out); };
  options.write = [&](std::string_view text) { lines += text; };
  ReplaySequencer({0}, options).run([&](CallSink& sink) { trace.read(sink); });
  EXPECT_EQ(lines, "x1 340+7; x2 40+7; ");
}

TEST_F(ScheduleTest, PreemptionIsACauseOfItsOwnAndNotTheFaultOfTheFunction) {
  tape.enter("handle", 0).stamp(0);
  add_call("parse", 10, 610);
  add_call("fetch", 620, 920);
  tape.exit("handle", 0).stamp(930);
  add_packet(1, {{15, Scheduling::PREEMPTED},
                 {605, Scheduling::RUNS},
                 {630, Scheduling::BLOCKS},
                 {910, Scheduling::RUNS}});
  const Call handle = Reading(tape).closed.find("handle")->second;
  Trace& trace = open();
  CallProfile profile;
  CallProfiler profiler(trace.catalog(), trace.schedule());
  profiler.watch(handle.function, handle.serial, profile);
  trace.read(profiler);

  const std::vector<Cause> causes = find_causes(profile, {}).causes;
  ASSERT_EQ(causes.size(), 2U);
  EXPECT_EQ(causes[0].kind, Cause::Kind::kPreempted);
  EXPECT_EQ(causes[0].time.ns, 590);
  EXPECT_EQ(trace.catalog().functions[causes[0].inside.at(0)].name, "parse");
  EXPECT_EQ(trace.catalog().functions[causes[1].path.at(0)].name, "fetch");
  EXPECT_EQ(causes[1].time.ns, 300);
  EXPECT_EQ(causes[1].blocked_ns, 280);
}

TEST_F(ScheduleTest, TheRuntimesWorkIsACauseAndNoOwnCode) {
  tape.enter("serve", 0).stamp(100).enter("parse", 64).stamp(200);
  tape.word(runtime::stamp_word(800, runtime::Tag::kPaused))
      .exit("parse", 64)
      .stamp(900)
      .exit("serve", 0)
      .stamp(900);
  add_packet(1, {{300, Scheduling::PREEMPTED}, {500, Scheduling::RUNS}});
  Trace& trace = open();
  CallProfile profile;
  CallProfiler profiler(trace.catalog(), trace.schedule());
  profiler.watch(0, 1, profile);
  trace.read(profiler);
  std::vector<std::pair<Cause::Kind, int64_t>> causes;
  for (const Cause& cause : find_causes(profile, {}).causes) causes.emplace_back(cause.kind, cause.time.ns);
  EXPECT_THAT(causes,
              testing::UnorderedElementsAre(Pair(Cause::Kind::kRuntime, 600), Pair(Cause::Kind::kCallee, 100),
                                            Pair(Cause::Kind::kOwnCode, 100)));
}

TEST_F(ScheduleTest, AThreadThatLeavesAndOneThatRunsAtOnceMakeOneSwitch) {
  add_call("f", 0, 1000);
  tape.thread(2);
  add_call("g", 0, 1000);
  add_packet(1, {{100, Scheduling::BLOCKS}, {200, Scheduling::RUNS}, {300, Scheduling::PREEMPTED}});
  add_packet(2, {{100, Scheduling::RUNS}, {200, Scheduling::PREEMPTED}, {300, Scheduling::RUNS, 1}});
  std::vector<std::string> switches;
  for_each_context_switch(open().schedule(), std::vector<ThreadId>{0, 1}, {}, [&](const ContextSwitch& next) {
    switches.push_back(fmt::format("{} cpu{} {}>{}{}", next.time_ns, next.cpu, static_cast<int>(next.from),
                                   static_cast<int>(next.to), next.blocks ? " blocks" : ""));
  });
  EXPECT_THAT(switches, ElementsAre("100 cpu0 0>1 blocks", "200 cpu0 1>0", "300 cpu1 -1>1", "300 cpu0 0>-1"));
}

// Notes the thread and time of each call and sample.
struct Times final : CallSink {
  void open(const Call& call) override { calls.emplace_back(call.thread, call.opened_ns); }
  void close(const Call& /*call*/) override {}
  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override { samples.emplace_back(sample.thread, sample.time_ns); }

  std::vector<std::pair<ThreadId, int64_t>> calls;
  std::vector<std::pair<ThreadId, int64_t>> samples;
};

TEST_F(ScheduleTest, EachHolderOfATidGetsItsOwnChangesAndSamples) {
  add_call("f", 100, 200);
  tape.thread(2).reusing(1, 500);
  add_call("g", 500, 600);
  add_packet(1, {{110, Scheduling::BLOCKS},
                 {120, Scheduling::RUNS},
                 {510, Scheduling::BLOCKS},
                 {550, Scheduling::RUNS}});
  tape.packet().mutable_sampling()->set_period_ns(10);
  for (const auto& [since, ticks] : {std::pair(0, 150), {400, 560}, {700, 800}}) {
    proto::Samples& samples = *tape.packet().mutable_samples();
    samples.set_pid(1);
    samples.set_tid(1);
    samples.set_since_ticks(since);
    samples.add_samples()->set_step(ticks);
    samples.mutable_samples(0)->set_in_kernel(true);
  }
  Trace& trace = open();
  EXPECT_EQ(OffCpuClock(trace.schedule().changes_of(0)).at(1000).total(), 10);
  EXPECT_EQ(OffCpuClock(trace.schedule().changes_of(1)).at(1000).total(), 40);
  Times times;
  trace.read(times);
  // The third holder has no events.
  EXPECT_THAT(times.samples, ElementsAre(Pair(0, 150), Pair(1, 560), Pair(2, 800)));
}

TEST_F(ScheduleTest, ASecondSinkGetsTheSameCallsAndLeavesTheCatalogAlone) {
  add_call("f", 100, 200);
  tape.thread(2);
  add_call("g", 500, 600);
  Trace& trace = open();
  Times times;
  Times other;
  trace.read(times, {.other_sink = &other});
  EXPECT_THAT(times.calls, ElementsAre(Pair(0, 100), Pair(1, 500)));
  EXPECT_EQ(other.calls, times.calls);
  EXPECT_EQ(trace.catalog().threads[0].events, 2);
}

// The calls of a first and a second reading that want only thread 1.
std::array<Times, 2> read_twice(Trace& trace) {
  std::array<Times, 2> readings;
  for (Times& times : readings) trace.read(times, {.wants_thread = [](ThreadId id) { return id == 1; }});
  return readings;
}

TEST_F(ScheduleTest, ALaterReadingLeavesOutThreadsThatNoOtherDependsOn) {
  add_call("f", 100, 900);
  tape.thread(2);
  add_call("g", 500, 600);
  Trace& trace = open();
  const auto [first, second] = read_twice(trace);
  EXPECT_THAT(first.calls, ElementsAre(Pair(0, 100), Pair(1, 500)));
  EXPECT_THAT(second.calls, ElementsAre(Pair(1, 500)));
  EXPECT_EQ(trace.catalog().duration_ns, 900);
}

TEST_F(ScheduleTest, ALaterReadingKeepsTheThreadThatAFiberCameFrom) {
  tape.enter("fiber", 1 << 24).stamp(100).out("fiber", 1 << 24, "swapcontext").stamp(200);
  tape.thread(2).back("fiber", 1 << 24).stamp(500).exit("fiber", 1 << 24).stamp(600);
  const auto [first, second] = read_twice(open());
  EXPECT_THAT(second.calls, ElementsAre(Pair(0, 100), Pair(1, 500)));
}

TEST_F(ScheduleTest, ALaterReadingKeepsTheParentOfAFork) {
  tape.enter("main", 0).stamp(100).out("main", 0, "fork").stamp(200).back("main", 0).stamp(300);
  tape.thread(2).forked_from(1, 200, 400).back("main", 0).stamp(500);
  const auto [first, second] = read_twice(open());
  EXPECT_THAT(second.calls, ElementsAre(Pair(0, 100), Pair(1, 400)));
}

}  // namespace
}  // namespace calltape
