// Pauses, gaps, and tapes of only some functions.
#include <gmock/gmock.h>

#include "test/unit/calls/scripted_tape.h"

namespace calltape {
namespace {

using abi::SiteKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr int64_t kFiber = 1 << 28;

std::string tree(ScriptedTape& tape) { return Reading(tape).tree; }

ScriptedTape some_on() { return ScriptedTape().resumed(0, runtime::kSomeFunctionsOff); }

void switch_off(ScriptedTape& tape, uint64_t ticks, bool some_functions_off = false) {
  proto::SwitchedOff& off = *tape.packet().mutable_switched_off();
  off.set_process(ScriptedTape::kProcess);
  off.set_ticks(ticks);
  off.set_some_functions_off(some_functions_off);
}

void end_at(ScriptedTape& tape, uint64_t ticks, bool running = false) {
  proto::Ending& ending = *tape.packet().mutable_ending();
  ending.set_process(ScriptedTape::kProcess);
  ending.set_ticks(ticks);
  ending.set_running(running);
}

void keep(ScriptedTape& tape, proto::Process::Keeping keeping) {
  proto::Process& process = *tape.packet().mutable_process();
  process.set_id(ScriptedTape::kProcess);
  process.set_keeping(keeping);
}

void add_slow_call(ScriptedTape& tape, uint64_t begin_ticks, uint64_t end_ticks) {
  proto::SlowCall& call = *tape.packet().mutable_slow_call();
  call.set_process(ScriptedTape::kProcess);
  call.set_thread(1);
  call.set_function("handle");
  call.set_begin_ticks(begin_ticks);
  call.set_end_ticks(end_ticks);
}

TEST(Pauses, OpenCallsEndThereAndTheTimeIsNobodys) {
  ScriptedTape tape;
  tape.enter("main", 0)
      .enter("f", 16)
      .stamp(100)
      .call("g", 32)
      .resumed(9000)
      .call("h", 64)
      .exit("i", 48)
      .stamp(9030);
  const Reading reading(tape);
  EXPECT_EQ(reading.tree, "main( f( g( ) )u )u | ^i( h( ) )");
  const Call& f = reading.closed.find("f")->second;
  EXPECT_TRUE(f.estimated);
  EXPECT_EQ(f.end_ns, 108);
  EXPECT_THAT(reading.pauses, ElementsAre(Pair(108, 9000)));
  EXPECT_EQ(reading.catalog.lost_events, 0);
  EXPECT_FALSE(reading.catalog.damaged);
  EXPECT_THAT(reading.catalog.problems, ElementsAre(HasSubstr("Recording was off")));
}

TEST(Pauses, AThreadMayBeginWithOne) {
  const Reading reading(ScriptedTape().stamp(1).resumed(500).call("g", 16).exit("main", 0));
  EXPECT_EQ(reading.tree, "^main( g( ) )");
  EXPECT_EQ(reading.closed.find("main")->second.begin_ns, 500);
}

TEST(Pauses, AFiberFromBeforeIsNotResumed) {
  ScriptedTape tape;
  tape.enter("old", kFiber)
      .enter("f", kFiber + 16)
      .out("f", kFiber + 16, "swapcontext")
      .call("g", 0)
      .stamp(10);
  EXPECT_EQ(tree(tape.resumed(500).back("f", kFiber + 16).exit("f", kFiber + 16).call("h", kFiber + 16)),
            "old( f( )s )s g( ) | ^f( ) h( )");
}

TEST(Pauses, OnlyThreadsWithoutLaterEventsAreCutByTheLastSwitch) {
  ScriptedTape tape;
  tape.enter("early", 0).stamp(100).thread(2).resumed(300).enter("late", 0).stamp(400);
  switch_off(tape, 200);
  end_at(tape, 900, true);
  const Reading reading(tape);
  EXPECT_EQ(reading.closed.find("early")->second.end_ns, 100);
  EXPECT_TRUE(reading.closed.find("early")->second.estimated);
  EXPECT_TRUE(reading.catalog.threads[0].last_stack.empty());
  EXPECT_EQ(reading.closed.find("late")->second.end_ns, 900);
  EXPECT_EQ(reading.catalog.processes[0].ending.kind, Ending::Kind::kRunning);
}

TEST(Pauses, AnEmptyTapeSaysThatRecordingWasOff) {
  ScriptedTape tape;
  tape.signature("f", {});
  switch_off(tape, 1);
  EXPECT_THAT(Reading(tape).catalog.problems, ElementsAre(HasSubstr("because recording was off")));
}

TEST(SomeFunctions, ACallWithoutAnExitEventHasALowerBound) {
  ScriptedTape tape = some_on();
  tape.enter("main", 0).stamp(10).enter("f", 64).stamp(20).call("g", 200).stamp(30).enter("h", 32).stamp(800);
  const Reading reading(tape.enter("i", 64).stamp(810).exit("h", 32).stamp(900).exit("main", 0));
  EXPECT_EQ(reading.tree, "main( f( g( ) )? h( i( )? ) )");
  EXPECT_EQ(reading.closed.find("f")->second.end_ns, 30);
  EXPECT_TRUE(reading.closed.find("f")->second.estimated);
  EXPECT_EQ(reading.closed.find("i")->second.end_ns, 810);
  EXPECT_FALSE(reading.closed.find("h")->second.estimated);
  EXPECT_THAT(reading.catalog.problems, ElementsAre(HasSubstr("Only some functions")));
}

TEST(SomeFunctions, TheSameFunctionMayTakeThePlaceOfOneThatWasLeft) {
  EXPECT_EQ(tree(some_on().enter("f", 64).call("f", 64).call("g", 200)), "f( )? f( ) g( )");
}

TEST(SomeFunctions, NoCallIsUnderOneThatThrewOrWasPassed) {
  EXPECT_EQ(tree(some_on()
                     .enter("main", 0)
                     .enter("f", 32)
                     .enter("g", 64)
                     .out("g", 64, "__cxa_throw")
                     .call("h", 500)
                     .exit("main", 0)),
            "main( f( g( )! )! h( ) )");
  EXPECT_EQ(
      tree(some_on().enter("f", 32).enter("g", 64).out("g", 64, "longjmp").call("h", 500).exit("f", 32)),
      "f( g( )j h( ) )");
}

TEST(SomeFunctions, ATailCallIsChainedOnlyToItsOwnCallee) {
  const auto in_f = [] { return some_on().enter("main", 0).enter("f", 16); };
  EXPECT_EQ(tree(in_f().tail("f", 16, "g").call("g", 16).exit("main", 0)), "main( f( >g( ) ) )");
  EXPECT_EQ(tree(in_f().tail("f", 16, "silent").call("g", 16).exit("main", 0)), "main( f( )? g( ) )");
  EXPECT_EQ(tree(in_f()
                     .tail("f", 16, "")
                     .event(SiteKind::kIndirect, "f", 16, "p")
                     .target("silent")
                     .call("g", 96)
                     .exit("main", 0)),
            "main( f( )? g( ) )");
  EXPECT_EQ(tree(in_f().tail("f", 16, "read").out("f", 16, "read").call("g", 96).exit("main", 0)),
            "main( f( )? g( ) )");
}

TEST(SomeFunctions, OnlyThePointersOwnTargetIsCalledThroughIt) {
  ScriptedTape tape = some_on();
  tape.enter("f", 0).event(SiteKind::kIndirect, "f", 0, "p").target("silent").call("g", 96);
  tape.event(SiteKind::kIndirect, "f", 0, "p").target("g").call("g", 16);
  EXPECT_EQ(tree(tape.out("f", 0, "qsort").call("g", 300).back("f", 0).exit("f", 0)),
            "f( g( ) g@p( ) g@qsort( ) )");
}

TEST(SomeFunctions, SilentCodeMaySwitchStacks) {
  EXPECT_EQ(tree(some_on().enter("a", 0).enter("b", kFiber).call("g", 64).exit("a", 0).exit("b", kFiber)),
            "a( )s b( )s +a( g( ) ) +b( )");
}

TEST(SomeFunctions, AWrappedRingStillKnows) {
  ScriptedTape tape;
  tape.next_chunk(7, 50).enter("f", 64).call("g", 32);
  switch_off(tape, 1, true);
  EXPECT_EQ(tree(tape), "f( )? g( )");
}

TEST(Gaps, EachStartsInsideTheCallsThatItLaterShows) {
  constexpr int kGaps = 2000;
  ScriptedTape tape;
  std::string expected;
  for (int gap = 0; gap < kGaps; ++gap) {
    const std::string outer = fmt::format("f{}", gap % 3);
    (gap % 2 == 0 ? tape.next_chunk(3) : tape.resumed(0)).call("g", 64).exit(outer, 32);
    expected += fmt::format("{}^{}( g( ) ) ", gap % 2 == 0 ? "" : "| ", outer);
  }
  EXPECT_EQ(tree(tape) + ' ', expected);
}

TEST(Gaps, SayTheirTrueCause) {
  const auto problems = [](proto::Process::Keeping keeping, bool any_call) {
    ScriptedTape tape;
    tape.next_chunk(12);
    if (any_call) tape.call("f", 0);
    keep(tape, keeping);
    return Reading(tape).catalog.problems;
  };
  EXPECT_THAT(problems(proto::Process::NEWEST, true),
              ElementsAre(HasSubstr("12 older events are lost: `record --ring`")));
  EXPECT_THAT(problems(proto::Process::SLOW_CALLS, true),
              ElementsAre(HasSubstr("12 events are left out: `record --slow`")));
  EXPECT_THAT(problems(proto::Process::SLOW_CALLS, false), ElementsAre(HasSubstr("no call broke a rule")));
}

TEST(Gaps, ASlowCallGoesOnAcrossOne) {
  const auto read = [](uint64_t slow_until) {
    ScriptedTape tape;
    tape.enter("main", 0).stamp(10).enter("handle", 16).stamp(20).enter("f", 32).stamp(30);
    tape.next_chunk(99, 800).exit("g", 32).stamp(810).exit("handle", 16).stamp(900).exit("main", 0);
    add_slow_call(tape, 20, slow_until);
    return Reading(tape);
  };
  const Reading reading = read(900);
  EXPECT_EQ(reading.tree, "main( handle( f( )u )s )s +main( +handle( ^g( ) ) )");
  const Call& whole = std::prev(reading.closed.upper_bound("handle"))->second;
  EXPECT_EQ(whole.end_ns - whole.begin_ns, 880);
  EXPECT_EQ(read(500).tree, "main( handle( f( )u )u )u ^main( ^handle( ^g( ) ) )");
}

}  // namespace
}  // namespace calltape
