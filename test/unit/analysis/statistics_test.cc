// The histogram, the report's numbers and the call graph.
#include "tools/analysis/statistics.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "test/unit/analysis/script.h"
#include "tools/analysis/call_graph.h"

namespace calltape {
namespace {

using testing::UnorderedElementsAre;

std::string text_of(std::optional<MeasuredTime> time) {
  return time ? fmt::format("{}{}", time->estimated ? "~" : "", time->ns) : "-";
}

std::vector<FunctionStatistics> rows_of(Script& script, StatisticsOptions options = {}) {
  Statistics statistics(script.catalog(), options);
  script.play(statistics);
  return statistics.finish();
}

// `name calls total self median max` for each row.
std::vector<std::string> report(std::string_view steps, StatisticsOptions options = {}) {
  Script script(steps);
  std::vector<std::string> lines;
  for (const FunctionStatistics& row : rows_of(script, options)) {
    lines.push_back(fmt::format("{}{} {} {} {} {} {}", script.name(row.function),
                                row.thread == kNone ? "" : fmt::format("@{}", row.thread), row.calls,
                                text_of(row.total), text_of(row.self), text_of(row.median),
                                text_of(row.max)));
  }
  return lines;
}

// `caller callee calls time` for each edge, with `*` before the callee of an indirect one.
std::vector<std::string> graph(std::string_view steps) {
  Script script(steps);
  CallGraph graph(script.catalog());
  script.play(graph);
  std::vector<std::string> lines;
  for (const Edge& edge : graph.finish()) {
    lines.push_back(fmt::format("{} {}{} {} {}", script.name(edge.caller), edge.site == kNone ? "" : "*",
                                script.name(edge.callee), edge.calls, text_of(edge.time.value())));
  }
  return lines;
}

TEST(Statistics, FrequentShortCallsAddUpLikeAnyOthers) {
  const std::string lap = "f( 3 g( 4 )~ ext( 2 )~ )~ f( 5 f( 1 )~ )~ g( 2 )";
  EXPECT_THAT(report(repeat(lap, 2000) + "f( 10 )~ g( 300 )~"),
              UnorderedElementsAre("f 6001 ~30010 ~22010 ~6 ~10", "g 4001 ~12300 ~12300 ~4 ~300"));
}

TEST(Statistics, UnfinishedCallsCanBeKeptOutOfTheDurations) {
  EXPECT_THAT(report("f( 1 )u f( 2 )u f( 50 )", {.unfinished_durations = false}),
              UnorderedElementsAre("f 3 53 53 50 50"));
}

TEST(Histogram, IsExactForFewDurations) {
  Histogram histogram;
  EXPECT_FALSE(histogram.percentile(50));
  for (const int64_t ns : {1'000'003, 1'000'001, 1'000'002}) histogram.add({ns, false});
  EXPECT_EQ(text_of(histogram.percentile(50)), "1000002");
  EXPECT_EQ(text_of(histogram.percentile(99)), "1000003");
}

TEST(Histogram, IsWithinASixtyFourthAtAnyScale) {
  std::mt19937_64 random(1);
  Histogram histogram;
  std::vector<int64_t> all(10'000);
  for (int64_t& ns : all) {
    ns = static_cast<int64_t>(random() >> (1 + random() % 63));
    histogram.add({ns, false});
  }
  std::ranges::sort(all);
  for (unsigned percent = 1; percent <= 100; ++percent) {
    const int64_t truth = all[percent * 100 - 1];
    EXPECT_LE(std::abs(histogram.percentile(percent)->ns - truth), truth / 64) << percent;
  }
}

TEST(Histogram, KnowsWhichPercentilesAreEstimates) {
  Histogram histogram;
  for (int i = 0; i < 1000; ++i) histogram.add(i < 900 ? MeasuredTime{7, true} : MeasuredTime{50, false});
  EXPECT_EQ(text_of(histogram.percentile(50)), "~7");
  EXPECT_EQ(text_of(histogram.percentile(99)), "50");
  EXPECT_EQ(histogram.estimated_count(), 900);
}

TEST(Statistics, SplitsTotalIntoSelfAndCallees) {
  EXPECT_THAT(report("main( 10 f( 1 ) f( 5 ) >f( 3 ) )"),
              UnorderedElementsAre("main 1 19 10 19 19", "f 3 9 9 3 5"));
}

TEST(Statistics, CountsRecursionOnce) {
  EXPECT_THAT(report("f( 1 g( 2 f( 4 g( 8 ) ) ) )"),
              UnorderedElementsAre("f 2 15 5 12 15", "g 2 14 10 8 14"));
}

TEST(Statistics, DoesNotTakeAnotherThreadForRecursion) {
  const std::string_view steps = "f( 1 @1 f( 2 ) . @0 4 )";
  EXPECT_THAT(report(steps), UnorderedElementsAre("f 2 9 9 2 7"));
  EXPECT_THAT(report(steps, {.by_thread = true}), UnorderedElementsAre("f@0 1 7 7 7 7", "f@1 1 2 2 2 2"));
}

TEST(Statistics, GivesUntracedTimeToTheCaller) {
  const std::string_view steps = "f( 1 *ext( 10 g( 100 ) ) )";
  EXPECT_THAT(report(steps), UnorderedElementsAre("f 1 111 11 111 111", "g 1 100 100 100 100"));
  EXPECT_THAT(report(steps, {.untraced_rows = true}),
              UnorderedElementsAre("f 1 111 1 111 111", "ext 1 110 10 110 110", "g 1 100 100 100 100"));
}

TEST(Statistics, CountsASuspendedCallOnce) {
  EXPECT_THAT(report("f( 1 )s 100 @1 +f( 2 )"), UnorderedElementsAre("f 1 3 3 103 103"));
  EXPECT_THAT(report("f( 1 )s 100 +f( 2 )s 100 -f"), UnorderedElementsAre("f 1 3 3 103 103"));
}

TEST(Statistics, DoesNotCountWhatBeganBeforeTheTape) {
  EXPECT_THAT(report("^f( 5 )s 10 +f( 5 )"), UnorderedElementsAre("f 0 10 10 - 20"));
}

TEST(Statistics, MarksTimesThatRestOnEstimates) {
  EXPECT_THAT(report("f( 10 g( 5 )~ ) h( 1000 g( 5 )~ )"),
              UnorderedElementsAre("f 1 15 ~10 15 15", "g 2 ~10 ~10 ~5 ~5", "h 1 1005 1000 1005 1005"));
}

TEST(Statistics, KnowsWhenTheLongestCallBeganAndWhichNeverEnded) {
  Script script("f( 1 ) 10 f( 50 ) f( 2 )u");
  const FunctionStatistics row = rows_of(script).at(0);
  EXPECT_EQ(row.max_begin_ns, 11);
  EXPECT_EQ(row.unfinished_calls, 1);
}

TEST(CallGraph, KeepsIndirectCallsApart) {
  EXPECT_THAT(graph("main( f f *f( 5 )~ )"),
              UnorderedElementsAre("- main 1 7", "main f 2 2", "main *f 1 ~5"));
}

TEST(CallGraph, CountsRecursiveTimeAndResumedCallsOnce) {
  EXPECT_THAT(graph("f( 1 f( 2 ) )"), UnorderedElementsAre("- f 1 3", "f f 1 0"));
  EXPECT_THAT(graph("a( f( 1 )s ) b( +f( 2 ) )"), UnorderedElementsAre("- a 1 1", "- b 1 2", "a f 1 3"));
}

TEST(CallGraph, CountsAMillionArcs) {
  constexpr FunctionId kSide = 1000;
  Catalog catalog;
  catalog.functions.resize(70'000);
  catalog.threads.resize(1);
  CallGraph graph(catalog);
  Call call;
  for (int round = 0; round < 2; ++round) {
    for (call.caller = 0; call.caller < kSide; ++call.caller) {
      for (call.function = 69'000; call.function < 69'000 + kSide; ++call.function) {
        graph.open(call);
        graph.close(call);
      }
    }
  }
  const std::vector<Edge> edges = graph.finish();
  EXPECT_EQ(edges.size(), kSide * kSide);
  EXPECT_EQ(std::ranges::count(edges, 2, &Edge::calls), kSide * kSide);
}

}  // namespace
}  // namespace calltape
