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

}  // namespace calltape::runtime
