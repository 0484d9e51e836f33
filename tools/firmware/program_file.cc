// The functions of program.h that touch the ELF file.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <optional>
#include <system_error>

#include "tools/elf/elf_file.h"
#include "tools/firmware/program.h"
#include "tools/unwind/symbols.h"

namespace calltape::firmware {
namespace {

struct BuildWord {
  uint64_t offset;  // In the file.
  uint32_t bits;
};

std::optional<BuildWord> find_build(const ElfFile& file) {
  for (const ElfFile::Symbol& symbol : file.symbols(file.section(".symtab"))) {
    const ElfFile::Section* section =
        symbol.name == "calltape_build" ? file.section_at(symbol.section) : nullptr;
    if (section == nullptr) continue;
    const uint64_t inside = symbol.address - section->header.sh_addr;
    if (inside >= section->bytes().size()) continue;
    BuildWord word{section->header.sh_offset + inside, 0};
    section->bytes().copy(reinterpret_cast<char*>(&word.bits), sizeof word.bits, inside);
    return word;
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
  program.processor = {file->processor(),
                       static_cast<uint8_t>(gelf_getclass(file->elf()) == ELFCLASS64 ? 8 : 4),
                       file->is_big_endian()};
  program.build = file->is_big_endian() ? runtime::byte_swapped(build->bits) : build->bits;
  std::string sites;
  std::string notes;
  for (const ElfFile::Section& section : file->sections()) {
    if (section.name == abi::kSitesSection) sites += section.bytes();
    if (section.name == abi::kNotesSection) notes += section.bytes();
    if ((section.header.sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC && section.header.sh_size != 0)
      program.constants[static_cast<uint32_t>(section.header.sh_addr)] = section.bytes();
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
      hash = XXH32(section.bytes().data(), section.bytes().size(), hash);
  }
  hash |= 1;
  if (pwrite(Descriptor(path, O_WRONLY).number(), &hash, sizeof hash, static_cast<off_t>(build->offset)) !=
      sizeof hash)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace calltape::firmware
