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

bool defines_function(const ElfFile::Symbol& symbol) {
  return (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC) && symbol.defined;
}

// Public names first: `malloc` before `__libc_malloc`, and `free` before `cfree@GLIBC_2.2.5`.
unsigned rank_of(const ElfFile::Symbol& symbol) {
  const std::string_view name = symbol.name;
  const size_t underscores = std::min<size_t>(name.find_first_not_of('_'), 3);
  const bool old_version =
      name.find('@') != std::string_view::npos && name.find("@@") == std::string_view::npos;
  return underscores * 4 + (symbol.binding == STB_LOCAL ? 2 : 0) + (old_version ? 1 : 0);
}

}  // namespace

Imports read_imports(const ElfFile& file) {
  Imports imports;
  const std::vector<ElfFile::Symbol> symbols = file.symbols(file.section(".dynsym"));
  for (const char* name : {".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"}) {
    const ElfFile::Section* section = file.section(name);
    if (section == nullptr) continue;
    for (const GElf_Rela& relocation : section->relocations()) {
      const size_t number = GELF_R_SYM(relocation.r_info);
      if (number == 0 || number >= symbols.size()) continue;
      const ElfFile::Symbol& symbol = symbols[number];
      imports[relocation.r_offset] = {symbol.name,
                                      symbol.type == STT_FUNC && symbol.defined ? symbol.address : 0};
    }
  }
  return imports;
}

std::vector<uint64_t> exported_functions(const ElfFile& file) {
  std::vector<uint64_t> addresses;
  for (const ElfFile::Symbol& symbol : file.symbols(file.section(".dynsym"))) {
    if (defines_function(symbol)) addresses.push_back(symbol.address);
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
  std::vector<uint64_t> starts;
  std::vector<size_t> without_size;
  for (const ElfFile::Symbol& symbol : file.symbols(&table)) {
    if (!defines_function(symbol)) continue;
    uint64_t end = symbol.address + symbol.size;
    if (symbol.size == 0) {
      // It reaches to the next function, which only a full table is sure to have. A debug file has only the
      // header of its section.
      GElf_Shdr section;
      if (table.header.sh_type != SHT_SYMTAB || symbol.section == 0 ||
          gelf_getshdr(elf_getscn(file.elf(), symbol.section), &section) == nullptr)
        continue;
      end = section.sh_addr + section.sh_size;
      without_size.push_back(functions_.size());
    }
    starts.push_back(symbol.address);
    functions_.push_back(
        {symbol.address, end, symbol.name.substr(0, symbol.name.find('@')), rank_of(symbol), symbol.thumb});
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
