#include "tools/elf/site_records.h"

#include <cstring>

#include "runtime/core/processor.h"

namespace calltape {

std::optional<std::vector<WholeRecord>> split_records(std::string_view section, bool big_endian) {
  std::vector<WholeRecord> records;
  while (section.size() >= sizeof(abi::SiteRecord)) {
    abi::SiteRecord record;
    std::memcpy(&record, section.data(), sizeof record);
    if (big_endian) {
      const auto swap = [](auto&... fields) { ((fields = runtime::byte_swapped(fields)), ...); };
      swap(record.size, record.version, record.function, record.line, record.code, record.hook);
    }
    if (record.size == 0) {  // A linker's padding.
      section.remove_prefix(abi::kRecordAlignment);
      continue;
    }
    if (record.version != abi::kVersion || record.size < sizeof record || record.size > section.size() ||
        record.size % abi::kRecordAlignment != 0) {
      return std::nullopt;
    }
    records.push_back({record, section.substr(sizeof record, record.size - sizeof record)});
    section.remove_prefix(record.size);
  }
  return records;
}

}  // namespace calltape
