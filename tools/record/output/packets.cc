#include "tools/record/output/packets.h"

#include <dlfcn.h>
#include <link.h>

#include <map>

#include "runtime/port/linux/elf_symbols.h"
#include "tools/tape/compression.h"
#include "tools/tape/framing.h"

namespace calltape {
namespace {

// Where the recorder itself has this library, if it does. Its ifuncs choose here as they did in the program.
std::optional<uintptr_t> own_load_bias(const std::string& path, uint64_t fingerprint) {
  void* library = path.starts_with('/') ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return std::nullopt;
  const link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  const uintptr_t bias = map->l_addr;
  dlclose(library);
  const bool same = bias != 0 && runtime::fingerprint_of(reinterpret_cast<const void*>(bias)) == fingerprint;
  return same ? std::optional(bias) : std::nullopt;
}

}  // namespace

void PacketDecoder::write(runtime::Bytes bytes) {
  waiting_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string_view rest = waiting_;
  for (auto size = framed_size(rest); size && *size <= rest.size(); size = framed_size(rest)) {
    if (proto::Packet packet; unframe(rest.substr(0, *size), packet)) {
      packet.clear_checksum();
      handler_(std::move(packet));
    }
    rest.remove_prefix(*size);
  }
  waiting_.erase(0, waiting_.size() - rest.size());
  if (waiting_.empty()) waiting_.shrink_to_fit();
}

PacketDecoder collect_into(std::vector<proto::Packet>& packets) {
  return PacketDecoder([&packets](proto::Packet packet) { packets.push_back(std::move(packet)); });
}

void compress_image(proto::Image& image) {
  if (image.raw_size() != 0 || image.records().empty()) return;
  image.set_raw_size(image.records().size());
  std::string compressed = compress(std::as_bytes(std::span(image.records())));
  image.mutable_records()->swap(compressed);
}

void name_targets(std::vector<proto::Target>& targets) {
  std::map<std::pair<std::string, uint64_t>, std::vector<proto::Target*>> by_file;
  for (proto::Target& target : targets) {
    if (target.name().empty()) by_file[{target.object(), target.fingerprint()}].push_back(&target);
  }
  for (const auto& [file, unnamed] : by_file) {
    const auto& [path, fingerprint] = file;
    std::vector<runtime::SymbolQuery> queries;
    queries.reserve(unnamed.size());
    for (const proto::Target* target : unnamed) queries.push_back({target->address()});
    const runtime::ElfSymbols symbols(path.c_str(), fingerprint);
    symbols.name(queries, own_load_bias(path, fingerprint));
    for (proto::Target* target : unnamed)
      target->set_name(std::string(runtime::name_at(queries, target->address())));
  }
}

}  // namespace calltape
