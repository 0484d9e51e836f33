#include "tools/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace calltape {
namespace {

bool is_executable(const GElf_Phdr& segment) {
  return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
}

}  // namespace

std::string_view ElfFile::Section::bytes() const {
  const Elf_Data* data = elf_rawdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::vector<GElf_Rela> ElfFile::Section::relocations() const {
  std::vector<GElf_Rela> all;
  if (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) return all;
  Elf_Data* data = elf_getdata(handle, nullptr);
  // Each of these fails at once on the other kind.
  for (GElf_Rela entry; gelf_getrela(data, static_cast<int>(all.size()), &entry) != nullptr;)
    all.push_back(entry);
  for (GElf_Rel entry; gelf_getrel(data, static_cast<int>(all.size()), &entry) != nullptr;)
    all.push_back({entry.r_offset, entry.r_info, 0});
  return all;
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path, int& error) {
  // Paths come from tapes, and merely opening a device may have effects.
  struct stat status{};
  error = stat(path.c_str(), &status) == 0 ? 0 : errno;
  if (error != 0 || !S_ISREG(status.st_mode)) return nullptr;

  std::unique_ptr<ElfFile> file(new ElfFile);
  error = file->descriptor_.emplace(path, O_RDONLY).error();
  if (error != 0) return nullptr;
  file->size_ = status.st_size;
  elf_version(EV_CURRENT);
  file->elf_.reset(elf_begin(file->descriptor_->number(), ELF_C_READ, nullptr));
  return file->read_headers() ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string image) {
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->image_ = std::move(image);
  file->size_ = file->image_.size();
  elf_version(EV_CURRENT);
  file->elf_.reset(elf_memory(file->image_.data(), file->image_.size()));
  return file->read_headers() ? std::move(file) : nullptr;
}

std::optional<std::vector<std::unique_ptr<ElfFile>>> ElfFile::members_of(const std::string& archive,
                                                                         std::string_view name) {
  const Descriptor file(archive, O_RDONLY);
  elf_version(EV_CURRENT);
  const Handle whole(elf_begin(file.number(), ELF_C_READ_MMAP, nullptr), elf_end);
  if (elf_kind(whole.get()) != ELF_K_AR) return std::nullopt;
  std::vector<std::unique_ptr<ElfFile>> members;
  for (Elf_Cmd command = ELF_C_READ_MMAP; command != ELF_C_NULL;) {
    const Handle member(elf_begin(file.number(), command, whole.get()), elf_end);
    if (const Elf_Arhdr* header = elf_getarhdr(member.get()); header != nullptr && header->ar_name == name) {
      size_t size = 0;
      const char* bytes = elf_rawfile(member.get(), &size);
      if (std::unique_ptr<ElfFile> copy = from_image({bytes, size})) members.push_back(std::move(copy));
    }
    command = elf_next(member.get());
  }
  return members;
}

bool ElfFile::read_headers() {
  if (elf_kind(elf()) != ELF_K_ELF || gelf_getehdr(elf(), &header_) == nullptr) return false;

  GElf_Phdr segment;
  for (int index = 0; index < header_.e_phnum && gelf_getphdr(elf(), index, &segment) != nullptr; ++index) {
    if (segment.p_offset <= size_ && segment.p_filesz <= size_ - segment.p_offset)
      segments_.push_back(segment);
  }

  size_t names = 0;
  elf_getshdrstrndx(elf(), &names);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf(), handle)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(handle, &header) == nullptr || header.sh_type == SHT_NOBITS || header.sh_size > size_)
      continue;
    const char* name = elf_strptr(elf(), names, header.sh_name);
    sections_.push_back({name != nullptr ? name : "", handle, header});
  }

  const void* id = nullptr;
  const ssize_t id_size = dwelf_elf_gnu_build_id(elf(), &id);
  if (id_size > 0) build_id_.assign(static_cast<const char*>(id), id_size);
  return true;
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const ElfFile::Section* ElfFile::section_at(size_t index) const {
  const auto found = std::ranges::lower_bound(sections_, index, {}, &Section::index);
  return found != sections_.end() && found->index() == index ? &*found : nullptr;
}

std::vector<ElfFile::Symbol> ElfFile::symbols(const Section* table) const {
  std::vector<Symbol> all;
  if (table == nullptr) return all;
  const auto indexes = std::ranges::find_if(sections_, [&](const Section& section) {
    return section.header.sh_type == SHT_SYMTAB_SHNDX && section.header.sh_link == table->index();
  });
  Elf_Data* large_indexes = indexes != sections_.end() ? elf_getdata(indexes->handle, nullptr) : nullptr;
  Elf_Data* data = elf_getdata(table->handle, nullptr);
  GElf_Sym entry;
  Elf32_Word large_index = 0;
  while (gelf_getsymshndx(data, large_indexes, static_cast<int>(all.size()), &entry, &large_index) !=
         nullptr) {
    const char* name = elf_strptr(elf(), table->header.sh_link, entry.st_name);
    const uint8_t type = GELF_ST_TYPE(entry.st_info);
    const bool thumb = processor() == runtime::Machine::kArm && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
                       (entry.st_value & 1) != 0;
    const size_t small_index = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : 0;
    all.push_back({name != nullptr ? name : "", entry.st_value - (thumb ? 1 : 0), entry.st_size,
                   entry.st_shndx == SHN_XINDEX ? large_index : small_index, type,
                   static_cast<uint8_t>(GELF_ST_BIND(entry.st_info)), entry.st_shndx != SHN_UNDEF, thumb});
  }
  return all;
}

const GElf_Phdr* ElfFile::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &GElf_Phdr::p_type);
  return found == segments_.end() ? nullptr : &*found;
}

const GElf_Phdr* ElfFile::loaded_segment(uint64_t address) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) return &segment;
  }
  return nullptr;
}

bool ElfFile::has_code() const { return !code_ranges().empty(); }

bool ElfFile::is_code(uint64_t address) const {
  const GElf_Phdr* segment = loaded_segment(address);
  return segment != nullptr && is_executable(*segment);
}

std::vector<ElfFile::Range> ElfFile::code_ranges() const {
  std::vector<Range> ranges;
  for (const Section& section : sections_) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0 && is_code(section.header.sh_addr))
      ranges.push_back({section.header.sh_addr, section.header.sh_size});
  }
  if (!sections_.empty()) return ranges;
  for (const GElf_Phdr& segment : segments_) {
    if (is_executable(segment) && segment.p_filesz != 0)
      ranges.push_back({segment.p_vaddr, segment.p_filesz});
  }
  return ranges;
}

ElfFile::Range ElfFile::code_extent() const {
  uint64_t begin = UINT64_MAX, end = 0;
  for (const Range& range : code_ranges()) {
    begin = std::min(begin, range.begin);
    end = std::max(end, range.begin + range.size);
  }
  return {begin, begin < end ? std::min(end - begin, size_) : 0};
}

std::optional<uint64_t> ElfFile::address_of_offset(uint64_t offset) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
      return offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

std::string ElfFile::read(uint64_t address, uint64_t size) const {
  const GElf_Phdr* segment = loaded_segment(address);
  if (segment == nullptr) return {};
  const uint64_t inside = address - segment->p_vaddr;
  size = std::min(size, segment->p_filesz - inside);
  if (!descriptor_) return image_.substr(segment->p_offset + inside, size);
  std::string bytes(size, '\0');
  if (!descriptor_->read_at(segment->p_offset + inside, std::as_writable_bytes(std::span(bytes)))) return {};
  return bytes;
}

std::optional<uint64_t> ElfFile::number_at(uint64_t address, unsigned size) const {
  const std::string bytes = read(address, size);
  if (bytes.size() != size) return std::nullopt;
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), size);
  return value;
}

Dwarf* ElfFile::dwarf() {
  if (!std::exchange(tried_dwarf_, true)) {
    // This maps the file after all, as DWARF is large and little of it is needed.
    dwarf_.reset(descriptor_ ? dwarf_begin(descriptor_->number(), DWARF_C_READ)
                             : dwarf_begin_elf(elf(), DWARF_C_READ, nullptr));
  }
  return dwarf_.get();
}

}  // namespace calltape
