// Finds the record of a site by its id, for the few hooks that need theirs: calls whose callee must be looked
// at or switched on, and values in memory.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "runtime/core/records.h"

namespace calltape::runtime {

// A hash table that never changes once it is filled. It holds offsets, so it also serves a later load of the
// same file.
class RecordIndex {
 public:
  struct Entry {
    uint32_t site;  // 0 if the entry is free.
    uint32_t offset;
  };

  static bool holds(const abi::SiteRecord& record) {
    if (record.kind == abi::SiteKind::kTail) return true;
    return record.kind == abi::SiteKind::kOut
               ? record.code != 0
               : record.kind == abi::SiteKind::kValue && (record.flags & abi::kCaptureMask) != 0;
  }
  static size_t entries_for(size_t records) { return std::bit_ceil(records + records / 2 + 1); }

  RecordIndex() = default;
  explicit RecordIndex(std::span<Entry> zeroed) : entries_(zeroed) {}

  void add(uint32_t site, uint32_t offset) { entry_for(site) = {site, offset}; }
  [[nodiscard]] uint32_t offset_of(uint32_t site) const { return entry_for(site).offset; }

 private:
  [[nodiscard]] Entry& entry_for(uint32_t site) const {
    constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
    for (size_t index = site * kOddMultiplier >> 32;; ++index) {
      Entry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.site == site || entry.site == 0) return entry;
    }
  }

  std::span<Entry> entries_;
};

}  // namespace calltape::runtime
