#include "tools/firmware/program.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "tools/elf/site_records.h"

namespace calltape::firmware {
namespace {

using abi::SiteRecord;

std::vector<WholeRecord> records_in(std::string_view section, const Program& program) {
  if (auto records = split_records(section, program.processor.big_endian)) return std::move(*records);
  throw std::runtime_error("some of " + program.path + " was compiled by another version of calltape");
}

void append(std::string& bytes, const WholeRecord& record) {
  bytes.append(reinterpret_cast<const char*>(&record.fixed), sizeof record.fixed).append(record.text);
}

}  // namespace

// Code in flash and in RAM lies too far apart for ids that go by address. So the hooks are given places of
// their own, one step apart and below the records.
void Program::set_records(std::string_view site_section, std::string_view note_section) {
  for (const WholeRecord& note : records_in(note_section, *this)) append(note_records, note);

  std::vector<WholeRecord> records = records_in(site_section, *this);
  const size_t compiled = records.size();
  absl::flat_hash_map<uint64_t, uint32_t> exit_ids;
  const auto id_of = [](size_t index) { return static_cast<uint32_t>(kFirstId + index * abi::kSiteStep); };
  for (size_t index = 0; index < compiled; ++index) {
    const SiteRecord record = records[index].fixed;
    if (record.kind != abi::SiteKind::kEnter) continue;
    if (sites_address == 0 || static_cast<uint32_t>(record.code) < sites_address)
      sites_address = static_cast<uint32_t>(record.code);
    if (!exit_ids.try_emplace(record.function, id_of(records.size())).second) continue;
    SiteRecord exit = record;
    exit.size = sizeof exit;
    exit.kind = abi::SiteKind::kExit;
    exit.flags = 0;
    records.push_back({exit, {}});
  }

  for (size_t index = 0; index < records.size(); ++index) {
    SiteRecord& record = records[index].fixed;
    const auto offset = static_cast<int64_t>(site_records.size());
    const auto code = static_cast<uint32_t>(record.code);
    record.code = 0;
    if (record.kind == abi::SiteKind::kEnter) {
      enter_ids.try_emplace(code, id_of(index));
      const int64_t distance =
          static_cast<int64_t>(code - sites_address - offsetof(SiteRecord, code)) - offset;
      if (distance <= INT32_MAX) record.code = static_cast<int32_t>(distance);
    }
    if (record.hook != 0 || index == 0) {
      if (index < compiled)
        sites[static_cast<uint32_t>(record.hook)] = {id_of(index), exit_ids[record.function], record.kind,
                                                     record.flags,
                                                     record.kind == abi::SiteKind::kOut ? code : 0};
      const int64_t place = -static_cast<int64_t>(records.size() - index) * (abi::kSiteStep / 2);
      record.hook = static_cast<int32_t>(place - offset - static_cast<int64_t>(offsetof(SiteRecord, hook)));
    }
    append(site_records, records[index]);
  }
}

std::string_view Program::constants_at(uint32_t address) const {
  const auto after = constants.upper_bound(address);
  if (after == constants.begin()) return {};
  const auto& [start, bytes] = *std::prev(after);
  return std::string_view(bytes).substr(std::min<size_t>(address - start, bytes.size()));
}

}  // namespace calltape::firmware
