#include "tools/page/tracks.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "tools/text/safe_text.h"
#include "tools/text/short_text.h"

namespace calltape {
namespace {

constexpr size_t kLeastShare = 4;

bool share_cell(const Track& track, int64_t a_ns, int64_t b_ns) {
  return track.cell_bits > 0 && (a_ns ^ b_ns) >> track.cell_bits == 0;
}

void merge(TrackPoint& point, const TrackPoint& next) {
  if (next.last_ns >= point.last_ns) point.value = next.value;
  point.first_ns = std::min(point.first_ns, next.first_ns);
  point.last_ns = std::max(point.last_ns, next.last_ns);
  point.count += next.count;
  point.low = std::fmin(point.low, next.low);
  point.high = std::fmax(point.high, next.high);
  point.sum += next.sum;
}

void merge_cells(Track& track) {
  std::vector<TrackPoint> merged;
  for (TrackPoint& point : track.points) {
    if (!merged.empty() && share_cell(track, merged.back().first_ns, point.first_ns)) {
      merge(merged.back(), point);
    } else {
      merged.push_back(std::move(point));
    }
  }
  track.points = std::move(merged);
}

}  // namespace

void Tracks::add(uint32_t owner, std::string_view name, TimeRange when, double value, std::string_view text) {
  auto& names = index_[owner];
  auto entry = names.find(absl::string_view(name.data(), name.size()));
  if (entry == names.end()) {
    if (tracks_.size() == most_tracks_) {
      ++events_left_out_;
      return;
    }
    entry = names.emplace(std::string(name), tracks_.size()).first;
    tracks_.push_back({.owner = owner, .name = std::string(name), .points = {}});
  }
  Track& track = tracks_[entry->second];
  TrackPoint point = {when.from_ns, when.to_ns, 1, value, value, value, value, {}};
  if (!track.points.empty() && share_cell(track, track.points.back().first_ns, when.from_ns)) {
    merge(track.points.back(), point);
    return;
  }
  point.text = short_text(printable(text));
  track.points.push_back(std::move(point));
  if (track.points.size() > track.thin_at) thin(track);
}

void Tracks::thin(Track& track) const {
  const size_t share = std::max(budget_ / tracks_.size(), kLeastShare);
  // The threads of a process share its counters, and their events may come a little out of order.
  const auto earlier = [](const TrackPoint& a, const TrackPoint& b) { return a.first_ns < b.first_ns; };
  if (!std::ranges::is_sorted(track.points, earlier)) std::ranges::sort(track.points, earlier);
  if (track.points.size() > share) merge_cells(track);
  while (track.points.size() > share && track.cell_bits < 63) {
    ++track.cell_bits;
    merge_cells(track);
  }
  track.thin_at = 2 * share;
}

std::vector<Track> Tracks::finish() {
  for (Track& track : tracks_) thin(track);
  std::ranges::sort(tracks_, {}, [](const Track& track) { return std::tie(track.owner, track.name); });
  return std::move(tracks_);
}

}  // namespace calltape
