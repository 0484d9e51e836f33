#include "tools/unwind/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace calltape::unwind {
namespace {

bool is_executable(const GElf_Phdr& segment) {
  return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
}

}  // namespace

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

}  // namespace calltape::unwind
