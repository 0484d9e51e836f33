#include "tools/driver/linker/object_file.h"

#include <Zydis/Zydis.h>
#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "instrument/abi.h"
#include "tools/driver/linker/inlined_calls.h"
#include "tools/driver/linker/tracer.h"

namespace calltape::driver {
namespace {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;
using Address = std::pair<size_t, uint64_t>;  // A section's index, and an offset in it.

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

// `f` for `f.part.0` and `f.cold`.
std::string origin_of(std::string_view symbol) { return std::string(symbol.substr(0, symbol.find('.', 1))); }

// Not for x86-64, where the instruction tells.
bool is_call_relocation(int machine, uint32_t type) {
  const auto is_any = [type](std::initializer_list<uint32_t> types) {
    return std::ranges::count(types, type) != 0;
  };
  switch (machine) {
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
  ObjectReader(Elf* elf, const GElf_Ehdr& header) : elf_(elf), header_(header) {
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn* scn = nullptr; (scn = elf_nextscn(elf, scn)) != nullptr;) {
      Section& section = sections_.emplace_back(Section{scn});
      gelf_getshdr(scn, &section.header);
      section.name = text_or_empty(elf_strptr(elf, names, section.header.sh_name));
    }
  }

  ObjectFile run() && {
    file_.shared = header_.e_type == ET_DYN;
    for (const Section& section : sections_) {
      if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) read_symbols(section);
      if (section.name == abi::kSitesSection && header_.e_type != ET_REL) read_records(bytes_of(section));
    }
    if (header_.e_type != ET_REL) return std::move(file_);

    index_symbols();
    for (const Section& section : sections_) {
      if (section.header.sh_type == SHT_REL || section.header.sh_type == SHT_RELA) read_relocations(section);
    }
    if (header_.e_machine == EM_X86_64) {
      for (const auto& [start, symbol] : extents_) read_x86_code(*symbol);
    }
    for (const auto& [place, relocation] : relocations_) follow(place, relocation);
    if (std::ranges::count(sections_, ".debug_info", &Section::name) != 0) read_inlined_calls();
    return std::move(file_);
  }

 private:
  struct Section {
    Elf_Scn* scn = nullptr;
    GElf_Shdr header = {};
    std::string_view name = {};
  };
  struct Symbol {
    std::string_view name;
    Address start;
    uint64_t size;
    int type;
    bool global;
  };
  struct Relocation {
    const Symbol* symbol;
    std::optional<int64_t> addend;
    bool is_call;
  };

  static std::string_view bytes_of(const Section& section) {
    const Elf_Data* data = elf_getdata(section.scn, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const char*>(data->d_buf), data->d_size};
  }

  void read_symbols(const Section& table) {
    Elf_Data* data = elf_getdata(table.scn, nullptr);
    const auto indexes =
        std::ranges::find(sections_, SHT_SYMTAB_SHNDX, [](const Section& s) { return s.header.sh_type; });
    Elf_Data* large_indexes = indexes != sections_.end() ? elf_getdata(indexes->scn, nullptr) : nullptr;
    GElf_Sym entry;
    Elf32_Word large_index = 0;
    for (int i = 0; gelf_getsymshndx(data, large_indexes, i, &entry, &large_index) != nullptr; ++i) {
      const int type = GELF_ST_TYPE(entry.st_info);
      const uint64_t thumb_bit = header_.e_machine == EM_ARM && type == STT_FUNC ? entry.st_value & 1 : 0;
      const size_t section = entry.st_shndx == SHN_XINDEX     ? large_index
                             : entry.st_shndx < SHN_LORESERVE ? entry.st_shndx
                                                              : 0;
      const Symbol& symbol =
          symbols_.emplace_back(Symbol{text_or_empty(elf_strptr(elf_, table.header.sh_link, entry.st_name)),
                                       {section < sections_.size() ? section : 0, entry.st_value - thumb_bit},
                                       entry.st_size,
                                       type,
                                       GELF_ST_BIND(entry.st_info) != STB_LOCAL});
      if (entry.st_shndx == SHN_UNDEF) continue;
      if (table.header.sh_type == SHT_SYMTAB && (type == STT_FUNC || type == STT_OBJECT))
        file_.symbols.insert(origin_of(symbol.name));
      // Assembly often gives its functions no type.
      const bool in_code = (sections_[symbol.start.first].header.sh_flags & SHF_EXECINSTR) != 0;
      if (symbol.global) {
        file_.definitions[std::string(symbol.name)] = {
            type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && in_code),
            GELF_ST_BIND(entry.st_info) == STB_WEAK};
      }
    }
  }

  void read_records(std::string_view section) {
    while (section.size() >= sizeof(abi::SiteRecord)) {
      abi::SiteRecord record{};
      std::memcpy(&record, section.data(), sizeof record);
      const uint32_t size =
          header_.e_ident[EI_DATA] == ELFDATA2MSB ? be32toh(record.size) : le32toh(record.size);
      if (size > section.size()) return;
      if (record.kind == abi::SiteKind::kEnter && size > sizeof record) {
        const Words texts =
            absl::StrSplit(std::string(section.substr(sizeof record, size - sizeof record)), '\0');
        if (texts.size() > 1 && !is_ini_file(texts[1])) file_.enter_flags[texts[0]] |= record.flags;
      }
      section.remove_prefix(std::max(size, abi::kRecordAlignment));
    }
  }

  void index_symbols() {
    for (const Symbol& symbol : symbols_) {
      if (symbol.start.first == 0 || symbol.type == STT_SECTION) continue;
      if (symbol.size != 0) {
        const Symbol*& known = extents_[symbol.start];
        if (known == nullptr || (symbol.global && !known->global)) known = &symbol;
      }
      const auto owner = file_.definitions.find(origin_of(symbol.name));
      if (owner != file_.definitions.end() && owner->second.is_function && !symbol.name.ends_with(".cold"))
        entries_[symbol.start].insert(owner->first);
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
    if (table.header.sh_info >= sections_.size()) return;
    const Section& target = sections_[table.header.sh_info];
    // Tables about functions name them without using them.
    if ((target.header.sh_flags & SHF_ALLOC) == 0 || (target.header.sh_flags & SHF_LINK_ORDER) != 0 ||
        target.name == ".eh_frame" || target.name.ends_with(".unwind") ||
        target.name.starts_with(".gcc_except_table"))
      return;
    Elf_Data* data = elf_getdata(table.scn, nullptr);
    const bool has_addends = table.header.sh_type == SHT_RELA;
    GElf_Rela entry{};
    GElf_Rel plain{};
    for (int i = 0;
         has_addends ? gelf_getrela(data, i, &entry) != nullptr : gelf_getrel(data, i, &plain) != nullptr;
         ++i) {
      if (!has_addends) entry = {plain.r_offset, plain.r_info, 0};
      const uint32_t type = GELF_R_TYPE(entry.r_info);
      if (GELF_R_SYM(entry.r_info) >= symbols_.size() || type == 0) continue;
      // The addend of an entry in a switch's table holds the entry's distance from the table's start.
      const bool is_relative = header_.e_machine == EM_X86_64 && type == R_X86_64_PC32 &&
                               (target.header.sh_flags & SHF_EXECINSTR) == 0;
      relocations_[{table.header.sh_info, entry.r_offset}] = {
          &symbols_[GELF_R_SYM(entry.r_info)],
          has_addends && !is_relative ? std::optional(entry.r_addend) : std::nullopt,
          is_call_relocation(header_.e_machine, type)};
    }
  }

  // The assembler settles a jump inside a section by itself, and leaves no relocation of it.
  void read_x86_code(const Symbol& function) {
    const auto [section, start] = function.start;
    const std::string_view code = bytes_of(sections_[section]);
    if (function.type != STT_FUNC || start > code.size()) return;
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
    const char* bytes = elf_rawfile(elf_, &size);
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
      if (const auto found = holder != nullptr ? entries_.find(holder->start) : entries_.end();
          found != entries_.end()) {
        for (const std::string& name : found->second) file_.definitions[name].has_hooks = true;
      }
    } else if (symbol.type != STT_SECTION) {
      add_use(place, symbol.start, relocation.is_call, symbol.name);
    } else if (relocation.addend) {
      add_use(place, {symbol.start.first, *relocation.addend}, relocation.is_call, "");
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
        holder != nullptr ? origin_of(holder->name) : std::string(sections_[place.first].name);
    for (const std::string& name : entry->second) {
      // A function that goes on in a part of itself makes no new call.
      const bool goes_on = from == name && symbol != name && holder != nullptr && holder->start != target;
      if (!goes_on) file_.definitions[name].uses.insert({from, is_call, symbol == name});
    }
  }

  Elf* elf_;
  const GElf_Ehdr header_;
  std::vector<Section> sections_ = {Section{}};
  std::vector<Symbol> symbols_;
  std::map<Address, const Symbol*> extents_;
  std::map<Address, std::set<std::string>> entries_;  // Of global functions and their clones.
  std::map<Address, Relocation> relocations_;
  ObjectFile file_;
};

std::optional<ObjectFile> read_elf(Elf* elf) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return std::nullopt;
  return ObjectReader(elf, header).run();
}

}  // namespace

std::optional<ObjectFile> read_object_file(const LinkInput& input, const std::string& symbol) {
  elf_version(EV_CURRENT);
  const int descriptor = open(input.path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const ElfHandle elf(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr), elf_end);
  if (input.member.empty()) return read_elf(elf.get());
  // A thin archive only names its members.
  if (elf_kind(elf.get()) != ELF_K_AR) {
    std::optional<ObjectFile> beside =
        read_object_file({std::filesystem::path(input.path).parent_path() / input.member});
    return beside ? beside : read_object_file({input.member});
  }

  for (Elf_Cmd command = ELF_C_READ_MMAP; command != ELF_C_NULL;) {
    const ElfHandle member(elf_begin(descriptor, command, elf.get()), elf_end);
    const Elf_Arhdr* header = elf_getarhdr(member.get());
    if (header != nullptr && header->ar_name == input.member) {
      if (std::optional<ObjectFile> file = read_elf(member.get()); file && file->definitions.contains(symbol))
        return file;
    }
    command = elf_next(member.get());
  }
  return std::nullopt;
}

}  // namespace calltape::driver
