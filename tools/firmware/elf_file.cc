// The functions of program.h that touch the ELF file.
#include "tools/unwind/elf_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <optional>
#include <system_error>

#include "tools/firmware/program.h"
#include "tools/unwind/symbols.h"

namespace calltape::firmware {
namespace {

using unwind::ElfFile;

std::string_view bytes_of(const ElfFile::Section& section) {
  const Elf_Data* data = elf_rawdata(section.handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

bool is_big_endian(const ElfFile& file) { return elf_getident(file.elf(), nullptr)[EI_DATA] == ELFDATA2MSB; }

struct BuildWord {
  uint64_t offset;  // In the file.
  uint32_t bits;
};

std::optional<BuildWord> find_build(const ElfFile& file) {
  const ElfFile::Section* table = file.section(".symtab");
  Elf_Data* symbols = table != nullptr ? elf_getdata(table->handle, nullptr) : nullptr;
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
    const char* name = elf_strptr(file.elf(), table->header.sh_link, symbol.st_name);
    if (name == nullptr || std::string_view(name) != "calltape_build") continue;
    for (const ElfFile::Section& section : file.sections()) {
      const uint64_t inside = symbol.st_value - section.header.sh_addr;
      if (elf_ndxscn(section.handle) != symbol.st_shndx || inside >= bytes_of(section).size()) continue;
      BuildWord word{section.header.sh_offset + inside, 0};
      bytes_of(section).copy(reinterpret_cast<char*>(&word.bits), sizeof word.bits, inside);
      return word;
    }
  }
  return std::nullopt;
}

}  // namespace

Program read_program(const std::string& path) {
  int error = 0;
  const std::shared_ptr<const ElfFile> file = ElfFile::open(path, error);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot read " + path);
  if (file == nullptr)
    throw std::runtime_error(path + " is not an ELF file; give the one that the linker wrote");
  const std::optional<BuildWord> build = find_build(*file);
  if (!build) throw std::runtime_error(path + " is stripped, or is not firmware with calltape's runtime");

  Program program;
  program.path = path;
  program.processor = {static_cast<runtime::Machine>(file->processor()),
                       static_cast<uint8_t>(gelf_getclass(file->elf()) == ELFCLASS64 ? 8 : 4),
                       is_big_endian(*file)};
  program.build = is_big_endian(*file) ? runtime::byte_swapped(build->bits) : build->bits;
  std::string sites;
  std::string notes;
  for (const ElfFile::Section& section : file->sections()) {
    if (section.name == abi::kSitesSection) sites += bytes_of(section);
    if (section.name == abi::kNotesSection) notes += bytes_of(section);
    if ((section.header.sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC && section.header.sh_size != 0)
      program.constants[static_cast<uint32_t>(section.header.sh_addr)] = bytes_of(section);
  }
  program.set_records(sites, notes);
  program.function_name =
      [file, symbols = std::make_shared<unwind::SymbolTable>(file.get(), nullptr)](uint32_t address) {
        const unwind::SymbolTable::Function* function = symbols->find(address);
        return std::string(function != nullptr && address - function->begin <= 1 ? function->name : "");
      };
  return program;
}

void stamp_build(const std::string& path) {
  int error = 0;
  const std::unique_ptr<ElfFile> file = ElfFile::open(path, error);
  const std::optional<BuildWord> build = file != nullptr ? find_build(*file) : std::nullopt;
  if (!build) return;
  uint32_t hash = 0;
  for (const ElfFile::Section& section : file->sections()) {
    if ((section.header.sh_flags & SHF_ALLOC) != 0 || section.name == abi::kSitesSection)
      hash = XXH32(bytes_of(section).data(), bytes_of(section).size(), hash);
  }
  hash |= 1;
  if (pwrite(Descriptor(path, O_WRONLY).number(), &hash, sizeof hash, static_cast<off_t>(build->offset)) !=
      sizeof hash)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace calltape::firmware
