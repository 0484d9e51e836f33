// Which functions the rules of `--slow` watch, and what each site means for timing their calls.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "instrument/abi.h"
#include "proto/calltape.pb.h"
#include "runtime/core/word.h"
#include "tools/record/slow/slow_rule.h"

namespace calltape {

// Counts watched functions from 1. The same name in the same file is the same function.
using WatchId = uint32_t;

struct WatchedSite {
  abi::SiteKind kind{};
  uint8_t flags = 0;
  WatchId function = 0;
  WatchId callee = 0;  // Of an out site that views show as a call.
  uint32_t name = 0;   // A hash: of an enter site's function, or of an out site's callee.
  uint16_t frame_offset = 0;
};

// The sites of one process.
struct SiteTable {
  struct Entry {
    uint32_t site = 0;  // An index into `sites`.
    uint16_t frame_units = 0;
    bool notable = false;  // Its events matter wherever their frames lie.

    [[nodiscard]] uint32_t frame_of(runtime::Word event) const {
      return runtime::frame_of(event) + frame_units;
    }
  };

  std::vector<WatchedSite> sites = {{}};  // The first stands for all unknown ones.
  std::vector<Entry> entries = {{}};      // By id, in steps. The last is unknown.

  static const Entry& entry_of(std::span<const Entry> entries, runtime::Word event) {
    return entries[std::min<size_t>(runtime::site_of(event) / abi::kSiteStep, entries.size() - 1)];
  }
};

class Watchlist {
 public:
  struct Watched {
    std::string name;
    std::vector<uint32_t> rules;
    uint64_t calls = 0;  // That have ended.
    uint64_t slowest_ticks = 0;
  };
  using Loads = std::map<uint32_t, uint64_t>;  // Images by their base.

  explicit Watchlist(std::vector<SlowRule> rules) : rules_(std::move(rules)) {}

  // Takes it as the runtime sent it.
  void add_image(const proto::Image& image);
  // Processes with the same modules share a table, as after a fork.
  std::shared_ptr<const SiteTable> table_for(const Loads& loads);

  [[nodiscard]] const std::vector<SlowRule>& rules() const { return rules_; }
  [[nodiscard]] const std::vector<Watched>& watched() const { return watched_; }
  Watched& operator[](WatchId id) { return watched_[id - 1]; }

 private:
  WatchId watch(std::string_view linkage_name, std::string_view file);

  std::vector<SlowRule> rules_;
  std::vector<Watched> watched_;
  std::map<std::pair<std::string, std::string>, WatchId> ids_;
  std::map<uint64_t, std::vector<std::pair<uint32_t, WatchedSite>>>
      images_;  // Sites by their id less the base.
  Loads latest_loads_;
  std::shared_ptr<const SiteTable> latest_table_;
};

}  // namespace calltape
