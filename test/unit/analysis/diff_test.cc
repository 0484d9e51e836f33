// What `diff` finds between scripted runs.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "test/unit/analysis/script.h"
#include "tools/analysis/diff_checks.h"

namespace calltape {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Lines = std::vector<std::string>;

class Diff {
 public:
  Diff(const Lines& before, const Lines& after) {
    std::vector<const Catalog*> catalogs;
    for (const Lines& side : {before, after}) {
      for (const std::string& steps : side) catalogs.push_back(&scripts_.emplace_back(steps).catalog());
    }
    const MatchedFunctions matched(catalogs);
    for (const auto& [catalog, function] : matched.origins)
      names_.push_back(scripts_[catalog].name(function));
    for (size_t index = 0; index < scripts_.size(); ++index) {
      RunSummariser summariser(*catalogs[index], matched.keys[index], names_.size());
      scripts_[index].play(summariser);
      summaries_.push_back(summariser.finish());
    }
    runs = compare_runs(std::span(summaries_).first(before.size()),
                        std::span(summaries_).subspan(before.size()));
    const auto source = [&](size_t index) {
      return SequenceSource{*catalogs[index], matched.keys[index], summaries_[index].sequences,
                            [this, index](CallSink& sink) { scripts_[index].play(sink); }};
    };
    sequences = compare_sequences(source(0), source(before.size()));
  }
  Diff(const std::string& before, const std::string& after) : Diff(Lines{before}, Lines{after}) {}

  [[nodiscard]] Lines edges() const {
    Lines lines;
    const auto add = [&](std::string_view what, const std::vector<EdgeChange>& edges) {
      for (const EdgeChange& edge : edges)
        lines.push_back(fmt::format("{} {} {} {}", what, name(edge.caller), name(edge.callee), edge.calls));
    };
    add("new", runs.new_edges);
    add("lost", runs.lost_edges);
    for (const Retargeting& pointer : runs.retargeted) {
      add("from", pointer.lost);
      add("to", pointer.gained);
    }
    return lines;
  }

  [[nodiscard]] Lines lines(const std::vector<Change>& changes) const {
    Lines lines;
    for (const Change& one : changes)
      lines.push_back(fmt::format("{} {} {}", name(one.function), one.before, one.after));
    return lines;
  }
  [[nodiscard]] Lines counts() const { return lines(runs.counts); }
  [[nodiscard]] Lines times() const { return lines(runs.times); }

  [[nodiscard]] Lines partings() const {
    const auto way = [&](const Parting::Side& side) {
      return fmt::format("@{} {}{}", side.thread, side.returns ? ") " : "", name(side.next));
    };
    Lines lines;
    for (const Parting& parting : sequences.partings) {
      std::string stack;
      for (const FunctionKey key : parting.stack) stack += name(key) + "( ";
      lines.push_back(fmt::format("{} {}{} | {}{}", parting.common_calls, stack, way(parting.before),
                                  way(parting.after), parting.at_gap ? " gap" : ""));
    }
    return lines;
  }

  [[nodiscard]] bool fails(std::string_view check) const {
    return parse_diff_checks(check).at(0).fails(runs, sequences);
  }

  RunDiff runs;
  SequenceDiff sequences;

 private:
  [[nodiscard]] std::string name(FunctionKey key) const { return key == kNone ? "-" : names_[key]; }

  std::deque<Script> scripts_;
  Lines names_;
  std::vector<RunSummary> summaries_;
};

// `count` calls of f, of `ns` each.
std::string calls(size_t count, int64_t ns) { return repeat(fmt::format("f( {} )", ns), count); }

TEST(MatchedFunctions, IgnoreLinesAndFoldersButNotNamesakes) {
  Catalog old_build;
  old_build.functions = {
      {"main", "/old/main.c", 1}, {"init", "/old/net/io.c", 2}, {"init", "/old/disk/io.c", 2}};
  Catalog new_build;
  new_build.functions = {
      {"init", "/new/disk/io.c", 9}, {"main", "/new/app.c", 7}, {"init", "/new/usb/io.c", 2}};
  const MatchedFunctions matched(std::vector<const Catalog*>{&old_build, &new_build});
  EXPECT_THAT(matched.keys, ElementsAre(ElementsAre(0, 1, 2), ElementsAre(2, 0, 3)));
}

TEST(Diff, NewLostAndRetargetedEdges) {
  const Diff diff("main( a( old old ) b( *x( ) *y( ) ) )", "main( a( fresh ) b( *x( ) *z( ) ) )");
  EXPECT_THAT(diff.edges(), ElementsAre("new a fresh 1", "lost a old 2", "from b y 1", "to b z 1"));
  EXPECT_TRUE(diff.fails("new") && diff.fails("lost") && diff.fails("retargeted") && diff.fails("edges"));
  EXPECT_FALSE(Diff("a( b )", "a( b c )").fails("lost"));
  EXPECT_THAT(Diff("a( *b( ) )", "a( b )").edges(), IsEmpty());
}

TEST(Diff, WhatVariesBetweenRunsOfOneSideIsNoChange) {
  const Diff diff(Lines{"a(" + calls(10, 1) + "g )", "a(" + calls(14, 1) + "g )"},
                  Lines{"a(" + calls(15, 1) + "g g rare )", "a(" + calls(13, 1) + "g g )"});
  EXPECT_THAT(diff.edges(), IsEmpty());
  EXPECT_EQ(diff.runs.unsteady_edges, 1);
  EXPECT_THAT(diff.counts(), ElementsAre("g 1 2"));
}

TEST(Diff, LimitsOnCounts) {
  const Diff diff(calls(100, 1), calls(110, 1));
  EXPECT_TRUE(diff.fails("calls") && diff.fails("calls>9") && diff.fails("calls > 9.5%"));
  EXPECT_FALSE(diff.fails("calls>10") || diff.fails("calls>10%") || diff.fails("time"));
}

TEST(Diff, SlowerCallsAreFlaggedAndStallsAreNot) {
  const std::string usual = calls(1000, 10'000);
  const Diff slower(usual, calls(1000, 30'000));
  EXPECT_THAT(slower.times(), ElementsAre("f 10000000 30000000"));
  EXPECT_TRUE(slower.fails("time>150%") && slower.fails("time>19ms"));
  EXPECT_FALSE(slower.fails("time>200%") || slower.fails("time>20ms"));
  EXPECT_FALSE(Diff(calls(1000, 30'000), usual).fails("time"));

  const Diff stalled(usual, calls(990, 10'000) + calls(10, 12'000'000));
  EXPECT_THAT(stalled.times(), IsEmpty());
  EXPECT_THAT(Diff(calls(1000, 100), calls(950, 100) + calls(50, 250'000)).times(), IsEmpty());
  EXPECT_EQ(stalled.runs.doubtful_times.size(), 1);
  EXPECT_THAT(Diff(usual, repeat("f( 5000 %90000 5000 )", 1000)).times(), IsEmpty());
}

TEST(Diff, StallsOnBothSidesDoNotHideSlowerCalls) {
  const std::string stalls = calls(5, 4'000'000);
  EXPECT_TRUE(Diff(calls(500, 20'000) + stalls, calls(500, 50'000) + stalls).fails("time"));
}

TEST(Diff, OneLongCallNeedsALargeChange) {
  EXPECT_THAT(Diff(calls(1, 2'000'000), calls(1, 20'000'000)).times(), IsEmpty());
  EXPECT_THAT(Diff(calls(1, 2'000'000), calls(1, 90'000'000)).times(), ElementsAre("f 2000000 90000000"));
}

TEST(Diff, MoreRunsShowSmallerChanges) {
  const auto runs = [](int64_t ns, int count) {
    Lines side;
    for (int run = 0; run < count; ++run) side.push_back(calls(100, ns + 1000 * run));
    return side;
  };
  EXPECT_FALSE(Diff(runs(100'000, 1), runs(135'000, 1)).fails("time"));
  EXPECT_TRUE(Diff(runs(100'000, 5), runs(135'000, 5)).fails("time"));
  // Many runs on one side say nothing about a stall in the only run of the other.
  EXPECT_FALSE(Diff(runs(100'000, 5), Lines{calls(99, 100'000) + calls(1, 90'000'000)}).fails("time"));
}

TEST(Diff, NoisyRunsOfOneProgramAreNotFlagged) {
  std::mt19937 random(1);
  const auto side = [&](size_t count) {
    Lines runs(count);
    for (std::string& run : runs) {
      const int64_t ns = 100'000 + random() % 30'000;
      for (int call = 0; call < 100; ++call)
        run += calls(1, ns + (random() % 40 == 0 ? random() % 9'000'000 : 0));
    }
    return runs;
  };
  for (size_t round = 0; round < 100; ++round)
    EXPECT_FALSE(Diff(side(1 + round % 4), side(1 + round % 5)).fails("time")) << round;
}

TEST(Diff, WrongChecksAreNamed) {
  for (const std::string text : {"egdes", "", "new>1", "calls>x", "calls>-1", "time>5", "time>nan%", "new,"})
    EXPECT_THROW(parse_diff_checks(text), std::runtime_error) << text;
  EXPECT_EQ(parse_diff_checks("edges, time>5ms").size(), 2);
}

TEST(Sequences, PartAtAnotherCallAReturnOrAnEnd) {
  EXPECT_FALSE(Diff("m( a( b ) 5 c )", "m( a( 9 b ) c )").fails("sequence"));
  EXPECT_THAT(Diff("m( a( b x ) )", "m( a( b y ) )").partings(), ElementsAre("3 m( a( @0 x | @0 y"));
  EXPECT_THAT(Diff("m( a( b c ) )", "m( a( b ) c )").partings(), ElementsAre("3 m( a( @0 c | @0 ) c"));
  EXPECT_THAT(Diff("m( a )", "m( a b )").partings(), ElementsAre("2 m( @0 - | @0 b"));
  EXPECT_THAT(Diff("m( a b )", "m( a )u #5 c").partings(), ElementsAre("2 m( @0 b | @0 ) c gap"));
}

TEST(Sequences, PartAtAnyPlaceAroundACheckpoint) {
  for (const size_t count : {1022, 1023, 1024, 2047, 5000}) {
    const std::string start = "m(" + repeat("a", count);
    EXPECT_THAT(Diff(start + "x" + repeat("a", 3000) + ")", start + "y )").partings(),
                ElementsAre(fmt::format("{} m( @0 x | @0 y", count + 1)));
    EXPECT_THAT(Diff(start + ")", start + "y )").partings(),
                ElementsAre(fmt::format("{} m( @0 - | @0 y", count + 1)));
  }
}

// Too long for a script: so many calls that the first stretch is longer than is kept.
TEST(Sequences, LongRunsAreNarrowedInBoundedMemory) {
  constexpr uint64_t kCommon = 3'000'001;
  const Script script("a b");
  const std::vector<FunctionKey> keys = {0, 1};
  std::array<std::vector<SequencePrint>, 2> prints;
  int readings = 0;
  const auto source = [&](FunctionId odd) {
    const auto each_call = [odd](auto take) {
      Call call;
      for (uint64_t step = 0; step < kCommon + 9; ++step) {
        call.function = step == kCommon ? odd : 0;
        take(call);
      }
    };
    SequencePrint& print = prints[odd].emplace_back();
    print.stride = odd == 0 ? 1024 : 1 << 18;  // As after 300 million calls.
    each_call([&](const Call& call) { print.add(call.function, call); });
    return SequenceSource{script.catalog(), keys, prints[odd], [each_call, &readings](CallSink& sink) {
                            ++readings;
                            each_call([&](const Call& call) { sink.leaf(call); });
                          }};
  };
  EXPECT_EQ(compare_sequences(source(0), source(1)).partings.at(0).common_calls, kCommon);
  EXPECT_EQ(prints[0][0].stride, 2048);
  EXPECT_LE(prints[0][0].checkpoints.size(), SequencePrint::kMostCheckpoints);
  EXPECT_EQ(readings, 4);
}

TEST(Sequences, ThreadsMatchByWhatTheyDoNotByOrder) {
  const Diff diff("m( ) @1 w( a ) @2 w( b ) @3 log( x )", "m( ) @1 log( y ) @2 w( b ) @3 w( a ) @4 extra");
  EXPECT_EQ(diff.sequences.equal_threads, 3);
  EXPECT_THAT(diff.partings(), ElementsAre("1 log( @3 x | @1 y"));
  EXPECT_THAT(diff.sequences.only_after, ElementsAre(4));
}

}  // namespace
}  // namespace calltape
