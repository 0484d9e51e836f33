#include "runtime/port/linux/elf_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "runtime/port/linux/system.h"

namespace calltape::runtime {
namespace {

constexpr size_t kFingerprintBytes = 2048;

// Of several names for one function, `malloc` is better than `__libc_malloc`, and `strchr` than `index`.
auto awkwardness(const SymbolQuery& candidate) {
  return std::tuple(candidate.name.find_first_not_of('_'), candidate.weak, candidate.name.size(),
                    candidate.name);
}

void offer(std::span<SymbolQuery> queries, const SymbolQuery& candidate) {
  const auto query = std::ranges::lower_bound(queries, candidate.address, {}, &SymbolQuery::address);
  if (query == queries.end() || query->address != candidate.address || candidate.name.empty()) return;
  if (query->name.empty() || awkwardness(candidate) < awkwardness(*query)) *query = candidate;
}

// A symbol's name without its version.
std::string_view name_of(const Elf64_Sym& symbol, std::span<const char> strings) {
  if (symbol.st_name >= strings.size()) return {};
  const std::span rest = strings.subspan(symbol.st_name);
  return {rest.begin(), std::ranges::find_if(rest, [](char byte) { return byte == '\0' || byte == '@'; })};
}

}  // namespace

uint64_t fingerprint_of(const void* start) { return XXH64(start, kFingerprintBytes, 0); }

ElfSymbols::ElfSymbols(const char* path, uint64_t fingerprint) {
  const long file = sys(SYS_open, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return;
  const long size = sys(SYS_lseek, file, 0, SEEK_END);
  const long mapped = size > 0 ? sys(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0) : -1;
  sys(SYS_close, file);
  if (mapped >= 0) file_ = {reinterpret_cast<const std::byte*>(mapped), static_cast<size_t>(size)};
  same_file_ = file_.size() >= kFingerprintBytes && fingerprint_of(file_.data()) == fingerprint;
}

ElfSymbols::~ElfSymbols() {
  if (!file_.empty()) sys(SYS_munmap, file_.data(), file_.size());
}

template <typename T>
std::span<const T> ElfSymbols::array_at(uint64_t offset, uint64_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset || offset % alignof(T) != 0) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), bytes / sizeof(T)};
}

void ElfSymbols::name(std::span<SymbolQuery> queries, std::optional<uintptr_t> load_bias) const {
  std::ranges::sort(queries, {}, &SymbolQuery::address);
  const auto header = array_at<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (!same_file_ || header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return;
  const auto sections = array_at<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto for_each_symbol = [&](int type, auto visit) {
    for (const Elf64_Shdr& table : sections) {
      if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) || table.sh_link >= sections.size())
        continue;
      const auto strings = array_at<char>(sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
      for (const Elf64_Sym& symbol : array_at<Elf64_Sym>(table.sh_offset, table.sh_size)) {
        if (ELF64_ST_TYPE(symbol.st_info) != type || symbol.st_value == 0) continue;
        visit(SymbolQuery{symbol.st_value, name_of(symbol, strings),
                          ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
      }
    }
  };
  const auto some_unnamed = [&] {
    return std::ranges::any_of(queries, [](const SymbolQuery& query) { return query.name.empty(); });
  };
  for_each_symbol(STT_FUNC, [&](const SymbolQuery& symbol) { offer(queries, symbol); });
  // Functions written in assembly often have no type.
  if (some_unnamed()) for_each_symbol(STT_NOTYPE, [&](const SymbolQuery& symbol) { offer(queries, symbol); });
  if (!load_bias || !some_unnamed()) return;
  for_each_symbol(STT_GNU_IFUNC, [&](SymbolQuery symbol) {
    symbol.address = reinterpret_cast<uintptr_t (*)()>(*load_bias + symbol.address)() - *load_bias;
    offer(queries, symbol);
  });
}

std::string_view name_at(std::span<const SymbolQuery> queries, uint64_t address) {
  const auto query = std::ranges::lower_bound(queries, address, {}, &SymbolQuery::address);
  return query != queries.end() && query->address == address ? query->name : std::string_view();
}

}  // namespace calltape::runtime
