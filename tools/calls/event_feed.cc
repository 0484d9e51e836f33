#include "tools/calls/event_feed.h"

#include "tools/tape/event_words.h"

namespace calltape {
namespace {

constexpr size_t kMostAheadPerThread = 8;
constexpr size_t kMostAhead = 32;

EventBlock load(const TapeReader& file, uint64_t offset, const SiteMap& sites,
                std::vector<runtime::Word> storage) {
  proto::Packet packet;
  const bool readable = file.read(offset, packet).has_value();
  const proto::Events& events = packet.events();
  // The file may have been rewritten since it was indexed.
  const std::optional<size_t> words = readable && packet.has_events() ? word_count(events) : std::nullopt;
  const size_t count = words.value_or(0);
  EventBlock block;
  block.storage = std::move(storage);
  block.storage.reserve(EventBlock::kHeadroom + count);
  block.storage.resize(std::max(block.storage.size(), EventBlock::kHeadroom + count));
  block.words = std::span(block.storage).subspan(EventBlock::kHeadroom, count);
  block.intact = words && unpack_words(events, block.words);
  if (block.intact) block.survey = sites.resolve(block.words);
  block.sequence = events.sequence();
  block.chunks = events.chunks();
  block.ticks = events.ticks() & runtime::kTickMask;
  block.lost_before = events.lost_before();
  return block;
}

}  // namespace

// The jobs that are still under way use the site map.
EventFeed::~EventFeed() {
  for (const std::future<EventBlock>& block : ahead_) {
    if (block.valid()) block.wait();
  }
  prefetcher_.blocks_ahead -= ahead_.size();
}

void EventFeed::give_back(EventBlock block) {
  if (!block.storage.empty() && prefetcher_.spare_storage.size() < kMostAheadPerThread)
    prefetcher_.spare_storage.push_back(std::move(block.storage));
}

std::vector<runtime::Word> EventFeed::take_storage() {
  if (prefetcher_.spare_storage.empty()) return {};
  std::vector<runtime::Word> storage = std::move(prefetcher_.spare_storage.back());
  prefetcher_.spare_storage.pop_back();
  return storage;
}

EventBlock EventFeed::next() {
  const auto take_place = [this] { return std::exchange(places_, places_.subspan(1)).front().offset; };
  const bool is_ahead = !ahead_.empty();
  const uint64_t offset = is_ahead ? 0 : take_place();
  // Asking for several at a time spares most of the wake-ups.
  if (ahead_.size() <= kMostAheadPerThread / 2) {
    for (; !places_.empty() && ahead_.size() < kMostAheadPerThread && prefetcher_.blocks_ahead < kMostAhead;
         ++prefetcher_.blocks_ahead) {
      ahead_.push_back(prefetcher_.workers.run(
          [&file = file_, &sites = sites_, at = take_place(), storage = take_storage()]() mutable {
            return load(file, at, sites, std::move(storage));
          }));
    }
  }
  EventBlock block = is_ahead ? prefetcher_.workers.finish(std::move(ahead_.front()))
                              : load(file_, offset, sites_, take_storage());
  if (is_ahead) {
    ahead_.pop_front();
    --prefetcher_.blocks_ahead;
  }
  prefetcher_.bytes_done += block.words.size_bytes();
  return block;
}

}  // namespace calltape
