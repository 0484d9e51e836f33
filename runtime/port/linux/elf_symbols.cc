#include "runtime/port/linux/elf_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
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

// A symbol's name without its version. ARM's marks of code and data, such as $t, are no names.
std::string_view name_of(uint32_t offset, std::span<const char> strings) {
  if (offset >= strings.size() || strings[offset] == '$') return {};
  const std::span rest = strings.subspan(offset);
  return {rest.begin(), std::ranges::find_if(rest, [](char byte) { return byte == '\0' || byte == '@'; })};
}

}  // namespace

uint64_t fingerprint_of(const void* start) { return XXH64(start, kFingerprintBytes, 0); }

ElfSymbols::ElfSymbols(const char* path, uint64_t fingerprint) {
  const long file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (file < 0) return;
  const long size = sys(SYS_lseek, file, 0, SEEK_END);
  const void* mapped = size > 0 ? map_pages(nullptr, size, PROT_READ, MAP_PRIVATE, file) : nullptr;
  sys(SYS_close, file);
  if (mapped != nullptr) file_ = {static_cast<const std::byte*>(mapped), static_cast<size_t>(size)};
  same_file_ = file_.size() >= kFingerprintBytes && fingerprint_of(file_.data()) == fingerprint;
}

ElfSymbols::~ElfSymbols() {
  if (!file_.empty()) sys(SYS_munmap, file_.data(), file_.size());
}

template <typename T>
std::span<const T> ElfSymbols::array_at(uint64_t offset, uint64_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset || offset % alignof(T) != 0) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), static_cast<size_t>(bytes / sizeof(T))};
}

template <typename T>
T ElfSymbols::number(T field) const {
  const bool big_endian = static_cast<int>(file_[EI_DATA]) == ELFDATA2MSB;
  return big_endian == kThisProcessor.big_endian ? field : byte_swapped(field);
}

template <typename Visit>
void ElfSymbols::with_header(Visit visit) const {
  if (!same_file_ || std::memcmp(file_.data(), ELFMAG, SELFMAG) != 0) return;
  if (static_cast<int>(file_[EI_CLASS]) == ELFCLASS64) {
    visit(*reinterpret_cast<const Elf64_Ehdr*>(file_.data()), Elf64_Shdr{}, Elf64_Sym{});
  } else {
    visit(*reinterpret_cast<const Elf32_Ehdr*>(file_.data()), Elf32_Shdr{}, Elf32_Sym{});
  }
}

// Of a function, without the bit that means Thumb.
template <typename Header>
uint64_t ElfSymbols::code_address(const Header& header, uint64_t value) const {
  return number(header.e_machine) == EM_ARM ? value & ~uint64_t{1} : value;
}

template <typename Visit>
void ElfSymbols::for_each_symbol(int type, Visit visit) const {
  with_header([&]<typename Section, typename Symbol>(const auto& header, Section, Symbol) {
    const auto sections = array_at<Section>(number(header.e_shoff), number(header.e_shnum) * sizeof(Section));
    for (const Section& table : sections) {
      const uint32_t link = number(table.sh_link);
      if ((number(table.sh_type) != SHT_SYMTAB && number(table.sh_type) != SHT_DYNSYM) ||
          link >= sections.size())
        continue;
      const auto strings = array_at<char>(number(sections[link].sh_offset), number(sections[link].sh_size));
      for (const Symbol& symbol : array_at<Symbol>(number(table.sh_offset), number(table.sh_size))) {
        if (ELF64_ST_TYPE(symbol.st_info) != type || symbol.st_value == 0) continue;
        const uint64_t value = number(symbol.st_value);
        visit(SymbolQuery{type == STT_GNU_IFUNC ? value : code_address(header, value),
                          name_of(number(symbol.st_name), strings),
                          ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
      }
    }
  });
}

uint64_t ElfSymbols::entry() const {
  uint64_t entry = 0;
  with_header([&](const auto& header, auto, auto) { entry = code_address(header, number(header.e_entry)); });
  return entry;
}

void ElfSymbols::name(std::span<SymbolQuery> queries, std::optional<uintptr_t> load_bias) const {
  std::ranges::sort(queries, {}, &SymbolQuery::address);
  const auto some_unnamed = [&] {
    return std::ranges::any_of(queries, [](const SymbolQuery& query) { return query.name.empty(); });
  };
  for_each_symbol(STT_FUNC, [&](const SymbolQuery& symbol) { offer(queries, symbol); });
  // Functions written in assembly often have no type.
  if (some_unnamed()) for_each_symbol(STT_NOTYPE, [&](const SymbolQuery& symbol) { offer(queries, symbol); });
  if (!load_bias || !some_unnamed()) return;
  for_each_symbol(STT_GNU_IFUNC, [&](SymbolQuery symbol) {
    const auto resolver = reinterpret_cast<uintptr_t (*)(unsigned long)>(*load_bias + symbol.address);
    symbol.address = cpu::code_address(resolver(getauxval(AT_HWCAP))) - *load_bias;
    offer(queries, symbol);
  });
}

std::string_view name_at(std::span<const SymbolQuery> queries, uint64_t address) {
  const auto query = std::ranges::lower_bound(queries, address, {}, &SymbolQuery::address);
  return query != queries.end() && query->address == address ? query->name : std::string_view();
}

}  // namespace calltape::runtime
