// Walks the records that the compiler plugins left in a section.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>

#include "instrument/abi.h"

namespace calltape::runtime {

using Bytes = std::span<const std::byte>;

struct RecordText {
  std::string_view name;
  std::string_view file;
};

// Each string that is not empty is followed by a NUL.
inline RecordText text_of(const abi::SiteRecord& record) {
  std::string_view rest(reinterpret_cast<const char*>(&record + 1), record.size - sizeof record);
  const auto next = [&rest] {
    const size_t end = rest.find('\0');
    if (end == std::string_view::npos) return std::string_view();
    const std::string_view text(rest.data(), end);
    rest.remove_prefix(end + 1);
    return text;
  };
  return {next(), next()};
}

// Of an enter record. It is followed by a NUL.
inline std::string_view short_name_of(const abi::SiteRecord& record) {
  const auto [name, file] = text_of(record);
  if ((record.flags & abi::kShortName) == 0 || file.data() == nullptr) return name;
  const std::string_view rest(file.data() + file.size() + 1,
                              reinterpret_cast<const char*>(&record) + record.size);
  return rest.find('\0') != std::string_view::npos ? rest.data() : name;
}

// The address that a record in a running program refers to.
inline uintptr_t code_of(const abi::SiteRecord& record) {
  return reinterpret_cast<uintptr_t>(&record.code) + record.code;
}

// Calls `visit(offset, record)` for each record of an aligned section. Returns false, early, at a record that
// is malformed or of another version.
template <typename Visit>
bool for_each_record(Bytes section, Visit visit) {
  for (size_t offset = 0; offset + sizeof(abi::SiteRecord) <= section.size();) {
    const auto& record = *reinterpret_cast<const abi::SiteRecord*>(section.data() + offset);
    if (record.size == 0) {  // A linker's padding.
      offset += abi::kRecordAlignment;
      continue;
    }
    if (record.version != abi::kVersion || record.size < sizeof record ||
        record.size > section.size() - offset || record.size % abi::kRecordAlignment != 0) {
      return false;
    }
    visit(offset, record);
    offset += record.size;
  }
  return true;
}

// Where a record's hook returns to, from the start of the section.
inline int64_t hook_end(const abi::SiteRecord& record, size_t offset) {
  return static_cast<int64_t>(offset + offsetof(abi::SiteRecord, hook)) + record.hook;
}

// Gives the sites of a section their ids, which count from its module's base. See abi::site_number().
class SiteNumbers {
 public:
  SiteNumbers() = default;
  explicit SiteNumbers(Bytes sites) {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for_each_record(sites, [&](size_t offset, const abi::SiteRecord& record) {
      if (record.hook == 0) return;
      first = std::min(first, abi::site_number(hook_end(record, offset)));
      last = std::max(last, abi::site_number(hook_end(record, offset)));
    });
    if (first > last) return;
    first_ = first;
    count_ = last - first + abi::kSiteStep;
  }

  // The number that the base stands for.
  [[nodiscard]] int64_t first() const { return first_; }
  // All ids are less than the base plus this. May exceed 32 bits.
  [[nodiscard]] uint64_t count() const { return count_; }

  // Calls `visit(id - base, record)` for each record of the same section that has a hook.
  template <typename Visit>
  void for_each_site(Bytes sites, Visit visit) const {
    for_each_record(sites, [&](size_t offset, const abi::SiteRecord& record) {
      if (record.hook != 0)
        visit(static_cast<size_t>(abi::site_number(hook_end(record, offset)) - first_), record);
    });
  }

 private:
  int64_t first_ = 0;
  uint64_t count_ = 0;
};

}  // namespace calltape::runtime
