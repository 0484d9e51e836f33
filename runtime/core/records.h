// Walks the records that the compiler plugins left in a section.
#pragma once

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

inline RecordText text_of(const abi::SiteRecord& record) {
  const std::string_view text(reinterpret_cast<const char*>(&record + 1), record.size - sizeof record);
  const size_t name_end = text.find('\0');
  if (name_end == std::string_view::npos) return {};
  const std::string_view rest(text.data() + name_end + 1, text.size() - name_end - 1);
  return {{text.data(), name_end}, {rest.data(), std::min(rest.size(), rest.find('\0'))}};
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

}  // namespace calltape::runtime
