#include "tools/unwind/symbols.h"

#include <algorithm>
#include <tuple>

#include "tools/unwind/instructions.h"

namespace calltape::unwind {
namespace {

// How many functions may lie inside another, as the entry points of hand-written code do.
constexpr int kMostNested = 8;

bool is_plt(const ElfFile::Section& section) {
  return section.name == ".plt" || section.name.starts_with(".plt.") || section.name == ".iplt";
}

bool defines_function(const GElf_Sym& symbol) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF;
}

std::string_view name_of(const ElfFile& file, const GElf_Shdr& table, const GElf_Sym& symbol) {
  const char* name = elf_strptr(file.elf(), table.sh_link, symbol.st_name);
  return name != nullptr ? name : "";
}

// Public names first: `malloc` before `__libc_malloc`, and `free` before `cfree@GLIBC_2.2.5`.
unsigned rank_of(std::string_view name, const GElf_Sym& symbol) {
  const size_t underscores = std::min<size_t>(name.find_first_not_of('_'), 3);
  const bool old_version =
      name.find('@') != std::string_view::npos && name.find("@@") == std::string_view::npos;
  return underscores * 4 + (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 2 : 0) + (old_version ? 1 : 0);
}

std::optional<GElf_Rela> relocation_at(Elf_Data* data, uint32_t type, int index) {
  GElf_Rela with_addend;
  GElf_Rel plain;
  if (type == SHT_RELA && gelf_getrela(data, index, &with_addend) != nullptr) return with_addend;
  if (type == SHT_REL && gelf_getrel(data, index, &plain) != nullptr)
    return {{plain.r_offset, plain.r_info, 0}};
  return std::nullopt;
}

}  // namespace

Imports read_imports(const ElfFile& file) {
  Imports imports;
  const ElfFile::Section* table = file.section(".dynsym");
  if (table == nullptr) return imports;
  Elf_Data* symbols = elf_getdata(table->handle, nullptr);
  for (const char* name : {".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"}) {
    const ElfFile::Section* section = file.section(name);
    if (section == nullptr) continue;
    Elf_Data* data = elf_getdata(section->handle, nullptr);
    for (int index = 0; const auto relocation = relocation_at(data, section->header.sh_type, index);
         ++index) {
      GElf_Sym symbol;
      const int number = static_cast<int>(GELF_R_SYM(relocation->r_info));
      if (number == 0 || gelf_getsym(symbols, number, &symbol) == nullptr) continue;
      const bool defined = defines_function(symbol) && GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
      imports[relocation->r_offset] = {name_of(file, table->header, symbol), defined ? symbol.st_value : 0};
    }
  }
  return imports;
}

std::vector<uint64_t> exported_functions(const ElfFile& file) {
  std::vector<uint64_t> addresses;
  const ElfFile::Section* table = file.section(".dynsym");
  Elf_Data* data = table != nullptr ? elf_getdata(table->handle, nullptr) : nullptr;
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    if (defines_function(symbol)) addresses.push_back(symbol.st_value);
  }
  return addresses;
}

std::string_view source_name(std::string_view symbol) {
  for (const std::string_view mark : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".localalias",
                                      ".llvm.", ".specialized.", ".__uniq."}) {
    symbol = symbol.substr(0, symbol.find(mark));
  }
  // A number alone tells apart local functions of one name. Other dots belong to the name, as in Go and Rust.
  const size_t dot = symbol.find('.', 1);
  const bool numbered = dot != std::string_view::npos && symbol.find_last_not_of("0123456789") == dot;
  return numbered ? symbol.substr(0, dot) : symbol;
}

const ElfFile::Section* plt_at(const ElfFile& file, uint64_t address) {
  for (const ElfFile::Section& section : file.sections()) {
    if (section.holds(address) && is_plt(section)) return &section;
  }
  return nullptr;
}

SymbolTable::SymbolTable(const ElfFile* file, const ElfFile* debug_file) {
  for (const ElfFile* source : {file, debug_file}) {
    for (const char* name : {".symtab", ".dynsym"}) {
      if (const auto* table = source != nullptr ? source->section(name) : nullptr)
        add_symbols(*source, *table);
    }
  }
  if (file != nullptr) add_plt(*file);
  std::ranges::sort(functions_, {}, [](const Function& function) {
    return std::tuple(function.begin, function.rank, function.name.size(), function.name);
  });
}

void SymbolTable::add_symbols(const ElfFile& file, const ElfFile::Section& table) {
  Elf_Data* data = elf_getdata(table.handle, nullptr);
  std::vector<uint64_t> starts;
  std::vector<size_t> without_size;
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    if (!defines_function(symbol)) continue;
    const std::string_view name = name_of(file, table.header, symbol);
    const uint64_t begin =
        file.processor() == Processor::kArm ? symbol.st_value & ~uint64_t{1} : symbol.st_value;
    uint64_t end = begin + symbol.st_size;
    if (symbol.st_size == 0) {
      // It reaches to the next function, which only a full table is sure to have.
      GElf_Shdr section;
      if (table.header.sh_type != SHT_SYMTAB ||
          gelf_getshdr(elf_getscn(file.elf(), symbol.st_shndx), &section) == nullptr)
        continue;
      end = section.sh_addr + section.sh_size;
      without_size.push_back(functions_.size());
    }
    starts.push_back(begin);
    functions_.push_back(
        {begin, end, name.substr(0, name.find('@')), rank_of(name, symbol), begin != symbol.st_value});
  }
  std::ranges::sort(starts);
  for (const size_t index : without_size) {
    const auto next = std::ranges::upper_bound(starts, functions_[index].begin);
    if (next != starts.end()) functions_[index].end = std::min(functions_[index].end, *next);
  }
}

void SymbolTable::add_plt(const ElfFile& file) {
  const Imports imports = read_imports(file);
  for (const char* name : {".plt", ".plt.sec", ".plt.got"}) {
    const ElfFile::Section* section = file.section(name);
    if (section == nullptr) continue;
    for (const PltEntry& entry : plt_entries(file, *section)) {
      const auto import = imports.find(entry.slot);
      if (import == imports.end()) continue;
      functions_.push_back(
          {entry.begin, entry.end, plt_names_.emplace_back(import->second.name) += "@plt", 0});
    }
  }
}

std::span<const SymbolTable::Function> SymbolTable::aliases(uint64_t begin) const {
  const auto range = std::ranges::equal_range(functions_, begin, {}, &Function::begin);
  return {range.begin(), range.end()};
}

const SymbolTable::Function* SymbolTable::find(uint64_t address) const {
  size_t after = std::ranges::upper_bound(functions_, address, {}, &Function::begin) - functions_.begin();
  for (int tries = 0; tries < kMostNested && after > 0; ++tries) {
    const std::span<const Function> names = aliases(functions_[after - 1].begin);
    for (const Function& function : names) {
      if (address < function.end) return &function;
    }
    after -= names.size();
  }
  return nullptr;
}

}  // namespace calltape::unwind
