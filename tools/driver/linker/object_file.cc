#include "tools/driver/linker/object_file.h"

#include <Zydis/Zydis.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "instrument/abi.h"
#include "tools/driver/linker/inlined_calls.h"
#include "tools/driver/linker/tracer.h"
#include "tools/elf/elf_file.h"
#include "tools/elf/site_records.h"

namespace calltape::driver {
namespace {

using Address = std::pair<size_t, uint64_t>;  // A section's index, and an offset in it.

// `f` for `f.part.0` and `f.cold`.
std::string origin_of(std::string_view symbol) { return std::string(symbol.substr(0, symbol.find('.', 1))); }

// Not for x86-64, where the instruction tells.
bool is_call_relocation(runtime::Machine machine, uint32_t type) {
  const auto is_any = [type](std::initializer_list<uint32_t> types) {
    return std::ranges::count(types, type) != 0;
  };
  switch (static_cast<int>(machine)) {
    case EM_ARM:
      return is_any({R_ARM_PC24, R_ARM_CALL, R_ARM_JUMP24, R_ARM_THM_PC22, R_ARM_THM_JUMP24, R_ARM_THM_JUMP19,
                     R_ARM_THM_PC11});
    case EM_AARCH64:
      return is_any({R_AARCH64_CALL26, R_AARCH64_JUMP26, R_AARCH64_CONDBR19});
    case EM_PARISC:
      return is_any({R_PARISC_PCREL17F, R_PARISC_PCREL22F});
    case EM_SPARC:
    case EM_SPARCV9:
      return is_any({R_SPARC_WDISP30, R_SPARC_WDISP22, R_SPARC_WDISP19, R_SPARC_WPLT30});
    default:
      return false;
  }
}

class ObjectReader {
 public:
  explicit ObjectReader(const ElfFile& elf) : elf_(elf) {}

  ObjectFile run() && {
    file_.shared = elf_.type() == ET_DYN;
    for (const Section& section : elf_.sections()) {
      if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) read_symbols(section);
      if (section.name == abi::kSitesSection && elf_.type() != ET_REL) read_records(section.bytes());
    }
    if (elf_.type() != ET_REL) return std::move(file_);

    index_symbols();
    for (const Section& section : elf_.sections()) {
      if (section.header.sh_type == SHT_REL || section.header.sh_type == SHT_RELA) read_relocations(section);
    }
    if (elf_.processor() == runtime::Machine::kX86_64) {
      for (const auto& [start, symbol] : extents_) read_x86_code(*symbol);
    }
    for (const auto& [place, relocation] : relocations_) follow(place, relocation);
    if (elf_.section(".debug_info") != nullptr) read_inlined_calls();
    return std::move(file_);
  }

 private:
  using Section = ElfFile::Section;
  using Symbol = ElfFile::Symbol;
  struct Relocation {
    const Symbol* symbol;
    std::optional<int64_t> addend;
    bool is_call;
  };

  static Address start_of(const Symbol& symbol) { return {symbol.section, symbol.address}; }
  static bool is_global(const Symbol& symbol) { return symbol.binding != STB_LOCAL; }

  void read_symbols(const Section& table) {
    symbols_ = elf_.symbols(&table);
    for (const Symbol& symbol : symbols_) {
      if (!symbol.defined) continue;
      const int type = symbol.type;
      if (table.header.sh_type == SHT_SYMTAB && (type == STT_FUNC || type == STT_OBJECT))
        file_.symbols.insert(origin_of(symbol.name));
      if (!is_global(symbol)) continue;
      // Assembly often gives its functions no type.
      const Section* section = elf_.section_at(symbol.section);
      const bool in_code = section != nullptr && (section->header.sh_flags & SHF_EXECINSTR) != 0;
      file_.definitions[std::string(symbol.name)] = {
          type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && in_code),
          symbol.binding == STB_WEAK};
    }
  }

  void read_records(std::string_view section) {
    for (const auto& [record, text] :
         split_records(section, elf_.is_big_endian()).value_or(std::vector<WholeRecord>())) {
      if (record.kind != abi::SiteKind::kEnter) continue;
      const Words texts = absl::StrSplit(std::string(text), '\0');
      if (texts.size() > 1 && !is_ini_file(texts[1])) file_.enter_flags[texts[0]] |= record.flags;
    }
  }

  void index_symbols() {
    for (const Symbol& symbol : symbols_) {
      if (symbol.section == 0 || symbol.type == STT_SECTION) continue;
      if (symbol.size != 0) {
        const Symbol*& known = extents_[start_of(symbol)];
        if (known == nullptr || (is_global(symbol) && !is_global(*known))) known = &symbol;
      }
      const auto owner = file_.definitions.find(origin_of(symbol.name));
      if (owner != file_.definitions.end() && owner->second.is_function && !symbol.name.ends_with(".cold"))
        entries_[start_of(symbol)].insert(owner->first);
    }
    for (const auto& [start, names] : entries_) {
      for (const std::string& name : names) {
        std::set<std::string>& others = file_.definitions[name].other_names;
        others.insert(names.begin(), names.end());
        others.erase(name);
      }
    }
  }

  void read_relocations(const Section& table) {
    const Section* found = elf_.section_at(table.header.sh_info);
    if (found == nullptr) return;
    const Section& target = *found;
    // Tables about functions name them without using them.
    if ((target.header.sh_flags & SHF_ALLOC) == 0 || (target.header.sh_flags & SHF_LINK_ORDER) != 0 ||
        target.name == ".eh_frame" || target.name.ends_with(".unwind") ||
        target.name.starts_with(".gcc_except_table"))
      return;
    const bool has_addends = table.header.sh_type == SHT_RELA;
    for (const GElf_Rela& entry : table.relocations()) {
      const uint32_t type = GELF_R_TYPE(entry.r_info);
      if (GELF_R_SYM(entry.r_info) >= symbols_.size() || type == 0) continue;
      // The addend of an entry in a switch's table holds the entry's distance from the table's start.
      const bool is_relative = elf_.processor() == runtime::Machine::kX86_64 && type == R_X86_64_PC32 &&
                               (target.header.sh_flags & SHF_EXECINSTR) == 0;
      relocations_[{table.header.sh_info, entry.r_offset}] = {
          &symbols_[GELF_R_SYM(entry.r_info)],
          has_addends && !is_relative ? std::optional(entry.r_addend) : std::nullopt,
          is_call_relocation(elf_.processor(), type)};
    }
  }

  // The assembler settles a jump inside a section by itself, and leaves no relocation of it.
  void read_x86_code(const Symbol& function) {
    const auto [section, start] = start_of(function);
    if (function.type != STT_FUNC || elf_.section_at(section) == nullptr) return;
    const std::string_view code = elf_.section_at(section)->bytes();
    if (start > code.size()) return;
    const uint64_t end = start + std::min(function.size, code.size() - start);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    for (uint64_t at = start; at < end && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                                              &decoder, nullptr, &code[at], end - at, &instruction));
         at += instruction.length) {
      if ((instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) == 0) continue;
      const ZydisInstructionCategory category = instruction.meta.category;
      const bool is_jump = category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR;
      const bool is_call = is_jump || category == ZYDIS_CATEGORY_CALL;
      const auto& immediate = instruction.raw.imm[0];
      const uint64_t field =
          at + (immediate.is_relative != 0 ? immediate.offset : instruction.raw.disp.offset);
      const uint64_t next = at + instruction.length;
      const uint64_t target =
          next + (immediate.is_relative != 0 ? immediate.value.s : instruction.raw.disp.value);
      if (const auto found = relocations_.find({section, field}); found != relocations_.end()) {
        found->second.is_call = is_call;
        found->second.addend = found->second.addend.value_or(0) + static_cast<int64_t>(next - field);
      } else if (!is_jump || target != start) {  // That would be a loop.
        add_use({section, at}, {section, target}, is_call, "");
      }
    }
  }

  void read_inlined_calls() {
    size_t size = 0;
    const char* bytes = elf_rawfile(elf_.elf(), &size);
    for (const auto& [caller, callee] : inlined_calls({bytes, size})) {
      // The compiler may have split a function and put it together again.
      const auto found = file_.definitions.find(callee);
      if (found != file_.definitions.end() && caller != callee) found->second.uses.insert({caller, true});
    }
  }

  void follow(const Address& place, const Relocation& relocation) {
    const Symbol& symbol = *relocation.symbol;
    if (symbol.name.starts_with("__calltape_")) {
      const Symbol* holder = holder_of(place);
      if (const auto found = holder != nullptr ? entries_.find(start_of(*holder)) : entries_.end();
          found != entries_.end()) {
        for (const std::string& name : found->second) file_.definitions[name].has_hooks = true;
      }
    } else if (symbol.type != STT_SECTION) {
      add_use(place, start_of(symbol), relocation.is_call, symbol.name);
    } else if (relocation.addend) {
      add_use(place, {symbol.section, *relocation.addend}, relocation.is_call, "");
    }
  }

  [[nodiscard]] const Symbol* holder_of(const Address& place) const {
    const auto after = extents_.upper_bound(place);
    if (after == extents_.begin()) return nullptr;
    const auto& [start, symbol] = *std::prev(after);
    return start.first == place.first && place.second - start.second < symbol->size ? symbol : nullptr;
  }

  void add_use(const Address& place, const Address& target, bool is_call, std::string_view symbol) {
    const auto entry = entries_.find(target);
    if (entry == entries_.end()) return;
    const Symbol* holder = holder_of(place);
    const std::string from =
        holder != nullptr ? origin_of(holder->name) : std::string(elf_.section_at(place.first)->name);
    for (const std::string& name : entry->second) {
      // A function that goes on in a part of itself makes no new call.
      const bool goes_on = from == name && symbol != name && holder != nullptr && start_of(*holder) != target;
      if (!goes_on) file_.definitions[name].uses.insert({from, is_call, symbol == name});
    }
  }

  const ElfFile& elf_;
  std::vector<Symbol> symbols_;  // A relocatable file has one table.
  std::map<Address, const Symbol*> extents_;
  std::map<Address, std::set<std::string>> entries_;  // Of global functions and their clones.
  std::map<Address, Relocation> relocations_;
  ObjectFile file_;
};

}  // namespace

std::optional<ObjectFile> read_object_file(const LinkInput& input, const std::string& symbol) {
  if (input.member.empty()) {
    int error = 0;
    const std::unique_ptr<ElfFile> elf = ElfFile::open(input.path, error);
    return elf != nullptr ? std::optional(ObjectReader(*elf).run()) : std::nullopt;
  }
  const auto members = ElfFile::members_of(input.path, input.member);
  // A thin archive only names its members.
  if (!members) {
    std::optional<ObjectFile> beside =
        read_object_file({std::filesystem::path(input.path).parent_path() / input.member});
    return beside ? beside : read_object_file({input.member});
  }
  for (const std::unique_ptr<ElfFile>& member : *members) {
    if (ObjectFile file = ObjectReader(*member).run(); file.definitions.contains(symbol)) return file;
  }
  return std::nullopt;
}

}  // namespace calltape::driver
