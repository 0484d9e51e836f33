// The words of one thread, a packet at a time. Other threads read and expand the next packets meanwhile.
#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <span>
#include <vector>

#include "runtime/core/word.h"
#include "tools/calls/sites.h"
#include "tools/tape/tape_index.h"
#include "tools/tape/worker_pool.h"

namespace calltape {

struct EventBlock {
  // Free words before `words`, into which the unfinished end of the block before can move.
  static constexpr size_t kHeadroom = 256;

  std::vector<runtime::Word> storage;
  std::span<runtime::Word> words;  // Resolved: see SiteMap.
  WordSurvey survey;
  bool intact = false;
  uint64_t sequence = 0;
  uint32_t chunks = 0;
  uint64_t ticks = 0;
  uint64_t lost_before = 0;
};

// Shared by the feeds of one reading.
struct Prefetcher {
  WorkerPool<EventBlock> workers{1};
  // The storage of blocks that have been read. New memory would cost a page fault for every 512 words.
  std::vector<std::vector<runtime::Word>> spare_storage;
  size_t blocks_ahead = 0;
  uint64_t bytes_done = 0;
};

class EventFeed {
 public:
  EventFeed(const TapeReader& file, const ThreadEntry& thread, const SiteMap& sites, Prefetcher& prefetcher)
      : file_(file), sites_(sites), places_(thread.packets), prefetcher_(prefetcher) {}
  EventFeed(EventFeed&&) = default;
  ~EventFeed();

  [[nodiscard]] bool has_more() const { return !places_.empty() || !ahead_.empty(); }
  EventBlock next();
  void give_back(EventBlock block);

 private:
  std::vector<runtime::Word> take_storage();

  const TapeReader& file_;
  const SiteMap& sites_;
  std::span<const PacketPlace> places_;  // Not yet asked for.
  Prefetcher& prefetcher_;
  std::deque<std::future<EventBlock>> ahead_;
};

}  // namespace calltape
