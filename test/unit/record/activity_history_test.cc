#include "tools/record/keep/activity_history.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace calltape {
namespace {

using proto::Scheduling;
using testing::ElementsAre;

constexpr uint32_t kPid = 7;

// In each hundred ticks the thread runs from 0, is sampled at 10, and blocks at 50.
ActivityHistory history_of(uint32_t tid, uint64_t stretches) {
  ActivityHistory history;
  std::optional<ThreadActivity::Change> before;
  for (uint64_t ticks = 0; ticks < 100 * stretches; ticks += 100) {
    SamplingNews news;
    ThreadActivity& activity = news.threads.emplace_back();
    activity.pid = kPid;
    activity.tid = tid;
    activity.samples.emplace_back().ticks = ticks + 10;
    activity.changes = {{ticks, Scheduling::RUNS, 0}, {ticks + 50, Scheduling::BLOCKS, 0}};
    activity.before = std::exchange(before, activity.changes.back());
    history.add(std::move(news));
  }
  return history;
}

EventTimes times_of(const std::vector<TickSpan>& spans) {
  EventTimes times;
  for (const TickSpan span : spans) times.add(kPid, kPid, span);
  times.finish();
  return times;
}

struct Written {
  Written(const ActivityHistory& history, const std::vector<TickSpan>& spans) {
    history.select(times_of(spans))([this](const proto::Packet& packet) {
      uint64_t ticks = 0;
      for (const proto::Samples::Sample& sample : packet.samples().samples())
        samples.push_back(ticks += sample.step());
      for (int at = 0; at < packet.scheduling().steps_size(); ++at) {
        changes.push_back(std::to_string(ticks += packet.scheduling().steps(at)) + " " +
                          Scheduling::Change_Name(packet.scheduling().changes(at)));
      }
      some_dropped |= packet.sampling().some_dropped();
    });
  }

  std::vector<uint64_t> samples;
  std::vector<std::string> changes;
  bool some_dropped = false;
};

TEST(ActivityHistory, EachSpanStartsWithItsStateAndEndsUnknown) {
  const Written written(history_of(kPid, 5), {{70, 120}, {330, 340}, {900, 950}});
  EXPECT_THAT(written.samples, ElementsAre(110));
  EXPECT_THAT(written.changes, ElementsAre("70 BLOCKS", "100 RUNS", "120 UNKNOWN", "330 RUNS", "340 UNKNOWN",
                                           "900 BLOCKS", "950 UNKNOWN"));
}

TEST(ActivityHistory, AThreadWithoutEventsHasTheSamplesOfItsProcessesTimes) {
  EXPECT_THAT(Written(history_of(kPid + 1, 5), {{100, 300}}).samples, ElementsAre(110, 210));
}

TEST(ActivityHistory, DropsWhatNoEventsNeed) {
  ActivityHistory history = history_of(kPid, 5);
  history.trim(times_of({{.from = 310}}), times_of({{110, 120}}), UINT64_MAX);
  const Written written(history, {{}});
  EXPECT_THAT(written.samples, ElementsAre(110, 310, 410));
  EXPECT_THAT(written.changes, testing::Contains("200 UNKNOWN"));
  EXPECT_FALSE(written.some_dropped);
}

TEST(ActivityHistory, OverItsLimitDropsTheOldestThatIsNotPreciousAndSaysSo) {
  ActivityHistory history = history_of(kPid, 10'000);
  history.trim(times_of({{}}), times_of({{110, 120}}), 100'000);
  const Written written(history, {{}});
  EXPECT_LT(written.samples.size(), 1000);
  EXPECT_EQ(written.samples.front(), 110);
  EXPECT_EQ(written.samples.back(), 999'910);
  EXPECT_TRUE(written.some_dropped);
  EXPECT_FALSE(Written(history, {{.from = 999'000}}).some_dropped);
}

}  // namespace
}  // namespace calltape
