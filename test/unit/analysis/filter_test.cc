#include "tools/filter/filter.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "test/unit/analysis/script.h"
#include "tools/analysis/statistics.h"

namespace calltape {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Writes calls as `caller>function( ... length/self)`, with the marks of a script.
class Transcript final : public CallSink {
 public:
  explicit Transcript(const Script& script) : script_(script) {}

  void open(const Call& call) override {
    EXPECT_EQ(call.depth, depths_[call.thread]++);
    const char* mark = call.start == Call::Start::kResumed ? "+" : "^";
    add(fmt::format("{}>{}{}(", script_.name(call.caller), call.is_new() ? "" : mark,
                    script_.name(call.function)));
  }
  void close(const Call& call) override {
    EXPECT_EQ(call.depth, --depths_[call.thread]);
    add(fmt::format("{}/{}){}{}", call.end_ns - call.opened_ns, call.self_ns, call.is_over() ? "" : "s",
                    call.end == Call::End::kUnfinished ? "u" : ""));
  }
  void abandon(const Call& call) override { add("-" + script_.name(call.function)); }
  void waited(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t ns) override { add(fmt::format("%{}", ns)); }
  void gap(ThreadId /*thread*/, int64_t /*time_ns*/, uint64_t lost) override {
    add(fmt::format("#{}", lost));
  }
  void mark(ThreadId /*thread*/, int64_t /*time_ns*/, std::string_view words) override {
    add(fmt::format(":{}", words));
  }

  std::string text;

 private:
  void add(const std::string& step) { text += (text.empty() ? "" : " ") + step; }

  const Script& script_;
  std::map<ThreadId, uint32_t> depths_;
};

class FilterTest : public testing::Test {
 protected:
  std::string run(std::string_view steps) {
    Script script(steps);
    script.function("unused");
    Transcript transcript(script);
    play(script, transcript);
    return transcript.text;
  }

  void play(Script& script, CallSink& sink) {
    const DisplayNames names(script.catalog().functions, NameStyle::kShort);
    Selection selection(script.catalog(), names, options, untraced);
    if (selection.must_test_values()) selection.test_values([&](CallSink& tester) { script.play(tester); });
    Filter filter(script.catalog(), selection, sink);
    script.play(filter);
    complaints = selection.complaints();
  }

  FilterOptions options;
  Untraced untraced = Untraced::kIndirectTargets;
  std::vector<std::string> complaints;
};

TEST_F(FilterTest, FunctionKeepsItsCallsAllBeneathAndTheTrueCaller) {
  options.functions = {"f*"};
  EXPECT_EQ(run("main( g f1( 2 g ) g f2 )"), "main>f1( f1>g( 1/1) 3/2) main>f2( 1/1)");
  EXPECT_THAT(complaints, IsEmpty());
}

TEST_F(FilterTest, HiddenFramesGiveTimeAndCalleesToTheirCaller) {
  options.hidden = {"file:wrap.c"};
  EXPECT_EQ(run("main( 1 wrap( 10 wrap( f ) ) ) wrap( f )"), "->main( main>f( 1/1) 12/11) ->f( 1/1)");
}

TEST_F(FilterTest, NoLibraryKeepsCallbacks) {
  options.no_library = true;
  EXPECT_EQ(run("main( libsort( 5 ext( 5 less ) ) )"), "->main( main>less( 1/1) 11/10)");
}

TEST_F(FilterTest, DepthCountsShownLevelsFromTheSelectedFunction) {
  options.functions = {"a"};
  options.hidden = {"b"};
  options.depth = 2;
  EXPECT_EQ(run("main( a( b( c( d ) ) ) )"), "main>a( a>c( 1/1) 1/0)");
}

TEST_F(FilterTest, MinTimeDropsShortCallsAndWaits) {
  options.min_time_ns = 5;
  EXPECT_EQ(run("main( f( g 3 ) f( g %1 3 ) g( %9 ) ) g"), "->main( main>f( 5/5) main>g( %9 9/9) 18/4)");
}

TEST_F(FilterTest, MinTimeCountsASuspendedCallOnceItIsLongEnough) {
  options.min_time_ns = 50;
  EXPECT_EQ(run("f( 1 )s 1 +f( 1 )s 100 +f( 2 )s +f( 3 ) g( 1 )s -g"), "->f( 2/2)s ->+f( 3/3)");
}

TEST_F(FilterTest, TimeRangeCutsCallsAtItsEnds) {
  options.range = {10, 20};
  EXPECT_EQ(run("main( a( 5 ) b( 7 ) c d( 30 e ) e )"),
            "->^main( main>^b( 2/2) main>c( 1/1) main>d( 7/7)u 10/0)u");
  EXPECT_EQ(run("#1 15 #2 15 #3"), "#2");
}

TEST_F(FilterTest, ACallThatGoesOnUnseenIsAbandoned) {
  options.range.to_ns = 10;
  EXPECT_EQ(run("f( 1 )s 100 +f( 1 )"), "->f( 1/1)s -f");
}

TEST_F(FilterTest, ThreadsAreChosenByIdOrName) {
  options.threads = {"100", "*-2"};
  EXPECT_EQ(run("a @1 b #5 @2 c"), "->a( 1/1) ->c( 1/1)");
}

TEST_F(FilterTest, RecursionThroughHiddenFramesCountsOnce) {
  options.hidden = {"g"};
  Script script("f( 1 g( 2 f( 4 ) ) )");
  Statistics statistics(script.catalog(), {});
  play(script, statistics);
  const FunctionStatistics row = statistics.finish().at(0);
  EXPECT_EQ(row.total.ns, 7);
  EXPECT_EQ(row.self.ns, 7);
}

TEST_F(FilterTest, SaysWhyAPatternSelectsNothing) {
  options.functions = {"pars", "unused", "ext"};
  options.hidden = {"zebra"};
  options.threads = {"100", "7"};
  untraced = Untraced::kNone;
  EXPECT_EQ(run("parse( *ext( 1 ) )"), "");
  EXPECT_THAT(
      complaints,
      ElementsAre("--thread '7' matches no thread. `calltape info` lists them.",
                  "--function 'pars' matches no function in the tape. Did you mean parse?",
                  "--function 'unused' matches unused, which was never called on the selected threads.",
                  "--function 'ext' matches only code that is not traced. Add --library-calls to see "
                  "calls into it.",
                  "--hide 'zebra' matches no function in the tape."));
}

TEST_F(FilterTest, SaysWhenNothingIsLeft) {
  options.min_time_ns = 10;
  run("f");
  EXPECT_THAT(complaints, ElementsAre("No call passes the filters."));
  options.range.from_ns = 5000;
  run("f( 2000 )");
  EXPECT_THAT(complaints, ElementsAre("--time begins after the tape's end at 0.000002s."));
}

TEST_F(FilterTest, KeepsTheCallsWithAValueAndAllBeneath) {
  const char* steps = "main( a( =1 b ) a( =7 b c( =2 1 ) ) c( =7 1 ) )";
  options.value_tests = {"id=7"};
  EXPECT_EQ(run(steps), "main>a( a>b( 1/1) a>c( 1/1) 2/0) main>c( 1/1)");
  options.functions = {"b"};
  EXPECT_EQ(run(steps), "a>b( 1/1)");
  options.functions = {"a"};
  options.value_tests = {"id>1", "id<7"};
  EXPECT_EQ(run(steps), "a>c( 1/1)");
}

TEST_F(FilterTest, SaysThatNoFunctionHasAName) {
  options.value_tests = {"di=7"};
  EXPECT_EQ(run("a( =7 )"), "");
  EXPECT_THAT(complaints, ElementsAre("--where 'di=7': no function has a value named di. There are id."));
  run("a");
  EXPECT_THAT(complaints, ElementsAre(testing::HasSubstr("The tape has no values")));
}

TEST_F(FilterTest, MarksKeepTheirPlaceAndShowNoBriefCall) {
  const char* steps = ":0 main( :1 a( :2 1 ) a( :3 b( :4 ) 9 :5 ) )";
  options.min_time_ns = 5;
  EXPECT_EQ(run(steps), ":0 ->main( :1 :2 main>a( :3 :4 :5 9/9) 10/1)");
  options.functions = {"a"};
  EXPECT_EQ(run(steps), "main>a( :3 :4 :5 9/9)");
  options = {};
  options.range = {2, 20};
  EXPECT_EQ(run(steps), "->^main( main>^a( :5 8/8) 8/0)");
}

}  // namespace
}  // namespace calltape
