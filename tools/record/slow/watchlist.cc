#include "tools/record/slow/watchlist.h"

#include <absl/container/flat_hash_map.h>

#include "instrument/names.h"
#include "tools/record/output/packets.h"

namespace calltape {
namespace {

using abi::SiteKind;
using abi::SiteRecord;

bool is_notable(const WatchedSite& site) {
  return site.function != 0 || site.kind == SiteKind::kOut || site.kind == SiteKind::kCharge;
}

}  // namespace

WatchId Watchlist::watch(std::string_view linkage_name, std::string_view file) {
  Watched function{instrument::demangle(linkage_name), {}};
  for (uint32_t rule = 0; rule < rules_.size(); ++rule) {
    if (instrument::matches(rules_[rule].pattern, function.name, file)) function.rules.push_back(rule);
  }
  if (function.rules.empty()) return 0;
  const auto [entry, added] = ids_.try_emplace({function.name, std::string(file)}, watched_.size() + 1);
  if (added) watched_.push_back(std::move(function));
  return entry->second;
}

void Watchlist::add_image(const proto::Image& image) {
  const auto [entry, added] = images_.try_emplace(image.id());
  if (!added) return;
  absl::flat_hash_map<uint64_t, WatchId> functions;
  runtime::for_each_record(sites_of(image), [&](size_t, const SiteRecord& record) {
    if (record.kind != SiteKind::kEnter || functions.contains(record.function)) return;
    functions[record.function] = watch(runtime::text_of(record).name, runtime::text_of(record).file);
  });
  runtime::SiteNumbers(sites_of(image))
      .for_each_site(sites_of(image), [&](size_t offset, const SiteRecord& record) {
        if (record.kind < SiteKind::kEnter || record.kind > SiteKind::kCall) return;
        const std::string_view name = runtime::text_of(record).name;
        const bool chosen = record.kind == SiteKind::kOut && (record.flags & abi::kChosen) != 0;
        entry->second.emplace_back(
            offset,
            WatchedSite{record.kind, record.flags, functions[record.function], chosen ? watch(name, "") : 0,
                        static_cast<uint32_t>(std::hash<std::string_view>()(name)), record.frame_offset});
      });
}

std::shared_ptr<const SiteTable> Watchlist::table_for(const Loads& loads) {
  if (latest_table_ != nullptr && loads == latest_loads_) return latest_table_;
  const auto table = std::make_shared<SiteTable>();
  for (const auto& [base, image] : loads) {
    for (const auto& [offset, site] : images_[image]) {
      const size_t index = (base + offset) / abi::kSiteStep;
      table->entries.resize(std::max(table->entries.size(), index + 2));
      table->entries[index] = {static_cast<uint32_t>(table->sites.size()),
                               static_cast<uint16_t>(site.frame_offset >> runtime::kFrameShift),
                               is_notable(site)};
      table->sites.push_back(site);
    }
  }
  latest_loads_ = loads;
  return latest_table_ = table;
}

}  // namespace calltape
