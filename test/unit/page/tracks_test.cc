#include "tools/page/tracks.h"

#include <gtest/gtest.h>

#include <cmath>

namespace calltape {
namespace {

TEST(Tracks, MergeFrequentEventsButKeepExtremesAndRareOnes) {
  Tracks tracks(100);
  for (int64_t time = 0; time < 100'000; ++time) {
    tracks.add(0, "frequent", {time, time}, time == 500 ? 1e9 : time == 501 ? NAN : 1);
    if (time >= 10 && time < 13) tracks.add(0, "rare", {time, time}, 2, "a\nb");
  }
  const std::vector<Track> result = tracks.finish();
  ASSERT_EQ(result.size(), 2);
  const std::vector<TrackPoint>& frequent = result[0].points;
  EXPECT_LE(frequent.size(), 50);
  EXPECT_GE(frequent.size(), 25);
  uint64_t count = 0;
  for (const TrackPoint& point : frequent) count += point.count;
  EXPECT_EQ(count, 100'000);
  EXPECT_EQ(frequent.front().high, 1e9);
  EXPECT_EQ(frequent.front().low, 1);
  EXPECT_EQ(frequent.back().last_ns, 99'999);
  ASSERT_EQ(result[1].points.size(), 3);
  EXPECT_EQ(result[1].points[1].text, "a\\x0ab");
}

TEST(Tracks, SortEventsAndCountThoseOfTooManyTracks) {
  Tracks tracks(100, 1);
  tracks.add(0, "first", {20, 20}, 2);
  tracks.add(0, "first", {10, 10}, 1);
  tracks.add(0, "second", {30, 30}, 3);
  const std::vector<Track> result = tracks.finish();
  ASSERT_EQ(result.size(), 1);
  EXPECT_EQ(result[0].points.front().value, 1);
  EXPECT_EQ(tracks.events_left_out(), 1);
}

}  // namespace
}  // namespace calltape
