#include "tools/unwind/address_space.h"

#include <fmt/format.h>

#include "tools/unwind/binary.h"

namespace calltape::unwind {

Binaries::Binaries(SearchPaths paths) : paths_(std::move(paths)) {}

Binaries::~Binaries() = default;

std::vector<std::string> Binaries::problems() const {
  std::vector<std::string> sentences;
  for (const auto& [key, binary] : binaries_) {
    if (!binary->problem().empty()) sentences.push_back(binary->problem() + ".");
  }
  return sentences;
}

Binary& Binaries::binary_of(const Mapping& mapping, Processor processor) {
  std::unique_ptr<Binary>& binary =
      binaries_[fmt::format("{}\n{}\n{}\n{}", mapping.path, mapping.build_id, static_cast<int>(processor),
                            std::hash<std::string>()(mapping.image))];
  if (!binary) binary = std::make_unique<Binary>(mapping, processor, paths_);
  return *binary;
}

void AddressSpace::map(const Mapping& mapping) {
  if (mapping.begin >= mapping.end) return;
  for (auto old = ranges_.upper_bound(mapping.begin);
       old != ranges_.end() && old->second.begin < mapping.end;) {
    if (old->second.begin < mapping.begin) ranges_.emplace(mapping.begin, old->second);
    if (old->first > mapping.end) {
      old->second.begin = mapping.end;
      break;
    }
    old = ranges_.erase(old);
  }
  Binary& binary = binaries_->binary_of(mapping, processor_);
  const uint64_t shift = binary.has_file() ? mapping.bias.value_or(mapping.begin - mapping.file_offset) : 0;
  ranges_.emplace(mapping.end, Range{mapping.begin, shift, !mapping.bias, &binary});
}

void AddressSpace::open(uint64_t address) const {
  if (const std::optional<Place> place = place_of(address)) place->binary->file();
}

std::optional<AddressSpace::Place> AddressSpace::place_of(uint64_t address) const {
  const auto found = ranges_.upper_bound(address);
  if (found == ranges_.end() || address < found->second.begin) return std::nullopt;
  const Range& range = found->second;
  Place place{range.binary, address - range.shift};
  if (range.by_offset) {
    const ElfFile* file = range.binary->file();
    const std::optional<uint64_t> linked =
        file != nullptr ? file->address_of_offset(place.address) : std::nullopt;
    if (file != nullptr && !linked) return std::nullopt;
    place.address = linked.value_or(place.address);
    place.is_offset = !linked;
  }
  return place;
}

std::optional<Symbol> AddressSpace::symbol_at(uint64_t address) const {
  const std::optional<Place> place = place_of(address);
  if (!place) return std::nullopt;
  if (place->is_offset) return Symbol{{}, place->binary->path(), place->address};
  return place->binary->symbol_at(place->address);
}

std::vector<SourceFrame> AddressSpace::source_at(uint64_t address) const {
  const std::optional<Place> place = place_of(address);
  if (!place || place->is_offset) return {};
  return place->binary->source_at(place->address);
}

std::string build_id_of_file(const std::string& path) {
  int error = 0;
  const std::unique_ptr<ElfFile> file = ElfFile::open(path, error);
  return file ? file->build_id() : std::string();
}

}  // namespace calltape::unwind
