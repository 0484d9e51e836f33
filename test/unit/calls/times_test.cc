// How events between stamps get their times.
#include "test/unit/calls/scripted_tape.h"

namespace calltape {
namespace {

const Call& only(const Reading& reading, const std::string& function) {
  return reading.closed.find(function)->second;
}

int64_t duration(const Call& call) { return call.end_ns - call.begin_ns; }

ScriptedTape& tiny_calls(ScriptedTape& tape, int count) {
  for (int call = 0; call < count; ++call) tape.call("tiny", 16);
  return tape;
}

TEST(Times, StampedEventsAreExact) {
  const Reading reading(ScriptedTape()
                            .enter("main", 0)
                            .stamp(10)
                            .enter("f", 16)
                            .stamp(30)
                            .exit("f", 16)
                            .stamp(100)
                            .exit("main", 0)
                            .stamp(110));
  EXPECT_EQ(duration(only(reading, "f")), 70);
  EXPECT_EQ(only(reading, "main").self_ns, 30);
  EXPECT_FALSE(only(reading, "f").estimated);
}

TEST(Times, EventsOfAWindowAreSpreadEvenlyAndMarked) {
  const Reading reading(ScriptedTape().enter("main", 0).stamp(100).call("f", 16).call("g", 16).stamp(140));
  EXPECT_EQ(only(reading, "f").begin_ns, 110);
  EXPECT_EQ(only(reading, "g").begin_ns, 130);
  EXPECT_TRUE(only(reading, "f").estimated);
}

TEST(Times, AWindowMaySpanChunks) {
  const Reading reading(
      ScriptedTape().enter("main", 0).stamp(100).call("f", 16).next_chunk().call("g", 16).stamp(140));
  EXPECT_EQ(only(reading, "f").end_ns, 120);
}

TEST(Times, ALoopGetsTheTimeOfItsWindow) {
  ScriptedTape tape;
  tiny_calls(tape.enter("main", 0).stamp(0), 10)
      .enter("loop", 16)
      .event(abi::SiteKind::kCharge, "loop", 16)
      .stamp(20'000);
  const Reading reading(tiny_calls(tape.exit("loop", 16), 10).stamp(20'100));
  EXPECT_NEAR(duration(only(reading, "loop")), 19'900, 50);
  EXPECT_FALSE(only(reading, "loop").estimated);
}

// `drop` makes a call, and then `loop` does 5,000 instructions of work.
Reading call_then_loop(uint8_t flags_of_call, int64_t window_ns) {
  ScriptedTape tape;
  tape.enter("main", 0).stamp(0).enter("drop", 16);
  if (flags_of_call != 0) tape.event(abi::SiteKind::kOut, "drop", 16, "free", flags_of_call);
  tape.exit("drop", 16).enter("loop", 16).word(runtime::work_note(5000));
  return Reading(
      tape.event(abi::SiteKind::kCharge, "loop", 16).stamp(window_ns).exit("loop", 16).stamp(window_ns + 5));
}

// A quick loop does that work in 500 ns, and `free` may have taken the rest.
TEST(Times, ALoopAfterABriefCallGetsTheTimeAsAnEstimate) {
  const Reading reading = call_then_loop(abi::kBrief, 8'000);
  EXPECT_NEAR(duration(only(reading, "loop")), 8'000, 50);
  EXPECT_TRUE(only(reading, "loop").estimated);
}

TEST(Times, ACallThatHoldsBothABriefCallAndALoopIsMeasured) {
  ScriptedTape tape;
  tape.enter("main", 0)
      .stamp(0)
      .enter("fill", 16)
      .event(abi::SiteKind::kOut, "fill", 16, "malloc", abi::kBrief);
  tape.word(runtime::work_note(5000)).event(abi::SiteKind::kCharge, "fill", 16).stamp(10'000);
  const Reading reading(tape.exit("fill", 16).stamp(10'005));
  EXPECT_NEAR(duration(only(reading, "fill")), 10'000, 50);
  EXPECT_FALSE(only(reading, "fill").estimated);
}

TEST(Times, ASlowLoopIsAnEstimateOnlyAfterABriefCall) {
  EXPECT_FALSE(only(call_then_loop(0, 50'000), "loop").estimated);
  EXPECT_TRUE(only(call_then_loop(abi::kBrief, 50'000), "loop").estimated);
}

TEST(Times, AStallFarBeyondALoopsWorkGoesToABriefCall) {
  const Reading reading = call_then_loop(abi::kBrief, 2'000'000);
  EXPECT_GT(duration(only(reading, "drop")), 1'990'000);
  EXPECT_LT(duration(only(reading, "loop")), 10'000);
  EXPECT_TRUE(only(reading, "loop").estimated);
}

// A stamp falls on the event of `free`, so its time is in the next window.
ScriptedTape& stamped_free(ScriptedTape& tape) {
  tape.enter("main", 0)
      .stamp(0)
      .enter("drop", 16)
      .event(abi::SiteKind::kOut, "drop", 16, "free", abi::kBrief);
  return tape.stamp(10).exit("drop", 16);
}

TEST(Times, AStallGoesToABriefCallWhoseEventWasStamped) {
  ScriptedTape tape;
  const Reading reading(tiny_calls(stamped_free(tape), 3).stamp(2'000'000));
  EXPECT_GT(duration(only(reading, "drop")), 1'990'000);
}

TEST(Times, ALoopIsAnEstimateAfterABriefCallWhoseEventWasStamped) {
  ScriptedTape tape;
  stamped_free(tape)
      .enter("loop", 16)
      .word(runtime::work_note(5000))
      .event(abi::SiteKind::kCharge, "loop", 16);
  const Reading reading(tape.stamp(8'000).exit("loop", 16).stamp(8'005));
  EXPECT_TRUE(only(reading, "loop").estimated);
}

TEST(Times, AStallFarBeyondALoopsWorkMakesItAnEstimate) {
  EXPECT_TRUE(only(call_then_loop(0, 2'000'000), "loop").estimated);
}

TEST(Times, ALoopKeepsItsTimeIfANewChunkComesBeforeItsCharge) {
  ScriptedTape tape;
  tape.enter("main", 0)
      .stamp(0)
      .call("f", 16)
      .enter("loop", 16)
      .word(runtime::work_note(50'000))
      .stamp(20'000);
  const Reading reading(
      tape.event(abi::SiteKind::kCharge, "loop", 16).stamp(20'010).exit("loop", 16).stamp(20'020));
  EXPECT_NEAR(duration(only(reading, "loop")), 20'000, 50);
}

TEST(Times, AStallGoesToTheDeepestCallThatSurelyContainsIt) {
  ScriptedTape tape;
  tape.enter("main", 0).enter("f", 16).stamp(0).exit("f", 16).enter("g", 16).call("h", 32).stamp(1'000'000);
  const Reading reading(tape.exit("g", 16).exit("main", 0).stamp(1'000'010));
  EXPECT_GT(only(reading, "main").self_ns, 999'000);
}

TEST(Times, AStampThatASignalDelayedNeverTurnsTimeBack) {
  const Reading reading(ScriptedTape()
                            .enter("f", 0)
                            .enter("handler", 4000)
                            .stamp(500)
                            .exit("handler", 4000)
                            .stamp(100)
                            .exit("f", 0)
                            .stamp(600));
  EXPECT_EQ(only(reading, "handler").end_ns, 500);
}

}  // namespace
}  // namespace calltape
