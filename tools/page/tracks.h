// Marks, counters, gaps and waits for the timeline, in bounded memory.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/text/quantities.h"

namespace calltape {

// One event, or several that lie close together.
struct TrackPoint {
  int64_t first_ns = 0;
  int64_t last_ns = 0;
  uint64_t count = 0;
  double value = 0;  // The last.
  double low = 0;
  double high = 0;
  double sum = 0;
  std::string text;  // The first, printable.
};

struct Track {
  uint32_t owner = 0;  // A thread or a process.
  std::string name;
  std::vector<TrackPoint> points;  // In the order of time, once finished.
  unsigned cell_bits = 0;          // Events whose times differ in only so many low bits are merged.
  size_t thin_at = 0;
};

// Tracks of one kind. A track with more than its share of the budget merges neighbours, so a rare event stays
// exact beside a frequent one, and no extreme value is lost.
class Tracks {
 public:
  // Events of tracks beyond the first `most_tracks` are only counted.
  explicit Tracks(size_t budget_points, size_t most_tracks = SIZE_MAX)
      : budget_(budget_points), most_tracks_(most_tracks) {}

  void add(uint32_t owner, std::string_view name, TimeRange when, double value, std::string_view text = {});

  // By owner, then by name. Takes no more events after this.
  std::vector<Track> finish();
  [[nodiscard]] uint64_t events_left_out() const { return events_left_out_; }

 private:
  void thin(Track& track) const;

  size_t budget_;
  size_t most_tracks_;
  std::vector<Track> tracks_;
  absl::flat_hash_map<uint32_t, absl::flat_hash_map<std::string, size_t>> index_;
  uint64_t events_left_out_ = 0;
};

}  // namespace calltape
