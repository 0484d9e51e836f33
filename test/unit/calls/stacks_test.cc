// How events become nested calls.
#include "test/unit/calls/scripted_tape.h"

namespace calltape {
namespace {

using abi::SiteKind;

constexpr int64_t kHandler = 4000;   // Deep enough for a signal handler.
constexpr int64_t kFiber = 1 << 28;  // The top of another stack.

std::string tree(ScriptedTape& tape) { return Reading(tape).tree; }

TEST(Stacks, ATailCallEndsWithItsCallee) {
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .enter("f", 16)
                     .tail("f", 16, "g")
                     .call("g", 16)
                     .call("h", 16)
                     .exit("main", 0)),
            "main( f( >g( ) ) h( ) )");
}

TEST(Stacks, ARefusedTailCallEndsWithOrWithoutAnExitEvent) {
  const auto refused = [] {
    return ScriptedTape().enter("main", 0).enter("f", 16).tail("f", 16, "g").call("g", 5000);
  };
  EXPECT_EQ(tree(refused().exit("f", 16).call("h", 16).exit("main", 0)), "main( f( >g( ) ) h( ) )");
  EXPECT_EQ(tree(refused().call("h", 16).exit("main", 0)), "main( f( >g( ) )? h( ) )");
}

TEST(Stacks, CyclesOfTailCallsAreFolded) {
  for (const int functions : {2, 100, 1000}) {
    ScriptedTape tape;
    const auto name = [&](int call) { return fmt::format("f{}", call % functions); };
    constexpr int kCalls = 20'000;
    for (int call = 0; call < kCalls; ++call) tape.enter(name(call), 0).tail(name(call), 0, name(call + 1));
    const Reading reading(tape.call(name(kCalls), 0));
    EXPECT_EQ(reading.closed.size(), kCalls + 1);
    EXPECT_LE(reading.deepest, functions <= 100 ? 2 * functions : 5000);
  }
}

TEST(Stacks, ALoopThatWasRecursionCountsEachLapAfterTheFirst) {
  ScriptedTape tape;
  tape.enter("f", 0);
  for (int lap = 0; lap < 3; ++lap) tape.event(SiteKind::kAgain, "f", 0);
  EXPECT_EQ(tree(tape.exit("f", 0)), "f( >f( ) >f( ) )");
}

TEST(Stacks, ATailCallIntoUntracedCodeEndsAtTheNextCallBeside) {
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .enter("f", 16)
                     .tail("f", 16, "qsort")
                     .out("f", 16, "qsort")
                     .call("compare", 200)
                     .call("g", 16)
                     .exit("main", 0)),
            "main( f( compare@qsort( ) )? g( ) )");
}

TEST(Stacks, TheNextCallbackIsNotUnderOneThatLeftByATailCall) {
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .out("main", 0, "loop")
                     .enter("a", 100 * 8)
                     .tail("a", 800, "write")
                     .out("a", 800, "write")
                     .call("b", 1600)
                     .back("main", 0)
                     .exit("main", 0)),
            "main( a@loop( )? b@loop( ) )");
}

TEST(Stacks, ASignalHandlerIsNeverTakenForAnAnnouncedCallee) {
  EXPECT_EQ(tree(ScriptedTape().enter("f", 0).tail("f", 0, "g").call("handler", kHandler).call("g", 0)),
            "f( handler( ) >g( ) )");
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("f", 0)
                     .event(SiteKind::kIndirect, "f", 0, "p")
                     .call("handler", kHandler)
                     .target("g")
                     .call("handler", kHandler)
                     .call("g", 16)
                     .exit("f", 0)),
            "f( handler( ) handler( ) g@p( ) )");
}

TEST(Stacks, AHandlerOnAHigherStackClosesNothing) {
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .enter("f", 16)
                     .call("handler", -kHandler)
                     .call("g", 32)
                     .exit("f", 16)
                     .exit("main", 0)),
            "main( f( handler( ) g( ) ) )");
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .enter("handler", -kHandler)
                     .tail("handler", -kHandler, "write")
                     .out("handler", -kHandler, "write")
                     .call("g", 32)
                     .exit("main", 0)),
            "main( handler( )? g( ) )");
}

TEST(Stacks, AChainOfTailCallsIsNotOverWhileItsLastFunctionWaits) {
  // `parse` throws, `library` catches, and its next callback happens to lie where g and h did.
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .out("main", 0, "library")
                     .enter("f", 800)
                     .enter("g", 1600)
                     .tail("g", 1600, "h")
                     .enter("h", 1600)
                     .out("h", 1600, "parse")
                     .call("next", 1600)
                     .back("main", 0)
                     .exit("main", 0)),
            "main( f@library( g( >h( )s )s )s next@library( ) )");
}

TEST(Stacks, ExceptionsAndJumpsCloseTheFramesThatTheySkip) {
  const auto leave_by = [](const std::string& callee, uint8_t flags) {
    return tree(ScriptedTape()
                    .enter("main", 0)
                    .enter("f", 16)
                    .enter("g", 32)
                    .out("g", 32, callee)
                    .event(SiteKind::kLanded, "main", 0, "", flags)
                    .call("h", 16)
                    .exit("main", 0));
  };
  EXPECT_EQ(leave_by("__cxa_throw", abi::kLandingPad), "main( f( g( )! )! h( ) )");
  EXPECT_EQ(leave_by("longjmp", 0), "main( f( g( )j )j h( ) )");
}

TEST(Stacks, ACallbackAfterACatchInUntracedCodeIsNotUnderTheThrower) {
  EXPECT_EQ(tree(ScriptedTape()
                     .enter("main", 0)
                     .out("main", 0, "guard")
                     .enter("f", 64)
                     .out("f", 64, "__cxa_throw")
                     .call("g", 640)
                     .back("main", 0)
                     .exit("main", 0)),
            "main( f@guard( )j g@guard( ) )");
}

TEST(Stacks, AFiberGoesOnInAnotherThread) {
  ScriptedTape tape;
  // The file has the later thread first.
  tape.thread(1)
      .back("yield", kFiber + 16)
      .stamp(200)
      .exit("yield", kFiber + 16)
      .call("step", kFiber + 16)
      .exit("fiber", kFiber);
  tape.thread(2)
      .enter("fiber", kFiber)
      .enter("yield", kFiber + 16)
      .out("yield", kFiber + 16, "swapcontext")
      .stamp(100);
  EXPECT_EQ(tree(tape), "fiber( yield( )s )s +fiber( +yield( ) step( ) )");
}

TEST(Stacks, AFiberThatSwitchedByATailCallGoesOnAtItsNextCall) {
  const auto switch_by_tail_call = [](ScriptedTape& tape, int64_t depth) -> ScriptedTape& {
    return tape.enter("go", depth).tail("go", depth, "swapcontext").out("go", depth, "swapcontext");
  };
  ScriptedTape tape;
  switch_by_tail_call(tape.enter("main", 0), 16);
  switch_by_tail_call(tape.enter("fiber", kFiber), kFiber + 16);
  EXPECT_EQ(tree(tape.call("tick", 16).exit("main", 0)),
            "main( go( )s )s fiber( go( )s )s +main( +go( )? tick( ) )");
}

TEST(Stacks, AFiberOnALocalArrayMayHaveTheFrameAddressOfItsOwner) {
  ScriptedTape tape;
  tape.enter("main", 0).enter("resume", 65536).out("resume", 65536, "swapcontext");
  tape.enter("fiber", 0).enter("yield", 32).out("yield", 32, "swapcontext");
  tape.event(SiteKind::kBack, "resume", 65536).out("resume", 65536, "swapcontext");
  tape.event(SiteKind::kBack, "yield", 32).exit("yield", 32).exit("fiber", 0);
  EXPECT_EQ(tree(tape.event(SiteKind::kBack, "resume", 65536).exit("resume", 65536).exit("main", 0)),
            "main( resume( )s )s fiber( yield( )s )s +main( +resume( )s )s +fiber( +yield( ) ) +main( "
            "+resume( ) )");
}

TEST(Stacks, AWrappedRingStartsInsideTheCallsThatItLaterShows) {
  const auto wrapped = [] {
    return ScriptedTape().next_chunk(9).call("leaf", 48).exit("f", 32).call("g", 32);
  };
  EXPECT_EQ(tree(wrapped().exit("main", 0)), "^main( ^f( leaf( ) ) g( ) )");
  // A jump may have skipped g's caller.
  EXPECT_EQ(tree(wrapped().event(SiteKind::kLanded, "main", 0).exit("main", 0)),
            "^f( leaf( ) ) g( ) ^main( )");
}

TEST(Stacks, NoCallerIsInventedAfterAGap) {
  ScriptedTape tape;
  const Reading reading(
      tape.enter("main", 0).enter("f", 16).next_chunk(500).call("g", 48).exit("h", 32).call("i", 32));
  EXPECT_EQ(reading.tree, "main( f( )u )u ^h( g( ) ) i( )");
  EXPECT_EQ(reading.catalog.lost_events, 500);
}

// At 24 MHz, all of these stamps can have the same ticks.
TEST(Stacks, TheChildOfAForkFindsItsStackByASlowCounter) {
  ScriptedTape tape;
  tape.enter("main", 0).enter("before", 16).out("before", 16, "fflush").stamp(100);
  tape.back("before", 16).stamp(100).exit("before", 16);
  tape.enter("spawn", 16).enter("split", 32).out("split", 32, "fork").stamp(100);
  tape.enter("prepare", 256).stamp(100).exit("prepare", 256);
  tape.back("split", 32).stamp(200).exit("split", 32).exit("spawn", 16).exit("main", 0).stamp(210);
  tape.thread(2).forked_from(1, 100, 300).back("split", 32).stamp(300).call("in_child", 48).stamp(310);
  EXPECT_EQ(
      Reading(tape).tree,
      "main( before( ) spawn( split( prepare@fork( ) ) ) ) ^main( ^spawn( ^split( in_child( ) )u )u )u");
}

}  // namespace
}  // namespace calltape
