#include "tools/unwind/find_files.h"

#include <absl/strings/escaping.h>
#include <elf.h>
#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <cstring>
#include <filesystem>

namespace calltape::unwind {
namespace {

constexpr char kDebugFolder[] = "/usr/lib/debug";

std::string hex(const std::string& build_id) {
  return build_id.empty() ? "none" : absl::BytesToHexString(build_id);
}

std::string by_build_id(const std::string& folder, const std::string& build_id) {
  const std::string digits = hex(build_id);
  return fmt::format("{}/.build-id/{}/{}", folder, digits.substr(0, 2), digits.substr(2));
}

// The section headers come last in it.
std::string own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || header->e_ident[EI_CLASS] != ELFCLASS64) return {};
  return {reinterpret_cast<const char*>(header), header->e_shoff + header->e_shnum * header->e_shentsize};
}

// Why the file is not the one that was mapped, or nothing.
std::string objection(const ElfFile& file, const std::string& path, const Mapping& mapping,
                      Processor processor) {
  if (!mapping.build_id.empty() && file.build_id() != mapping.build_id) {
    return fmt::format("{} is not the file that the program ran: its build id is {}, and the tape has {}",
                       path, hex(file.build_id()), hex(mapping.build_id));
  }
  if (file.processor() != processor) return path + " is for another processor than the program";
  if (!file.has_code()) return path + " is cut short, or holds no code";
  return {};
}

std::vector<std::string> binary_candidates(const Mapping& mapping, const SearchPaths& paths) {
  const std::string name = std::filesystem::path(mapping.path).filename();
  std::vector<std::string> candidates;
  for (const std::string& folder : paths.folders) {
    candidates.push_back(std::filesystem::path(folder) / std::filesystem::path(mapping.path).relative_path());
    candidates.push_back(std::filesystem::path(folder) / name);
    candidates.push_back(std::filesystem::path(folder) / "lib" / name);
    if (mapping.build_id.empty()) continue;
    candidates.push_back(by_build_id(folder, mapping.build_id));
    candidates.push_back(by_build_id(folder, mapping.build_id) + ".debug");
  }
  candidates.push_back(mapping.path);
  return candidates;
}

}  // namespace

std::unique_ptr<ElfFile> find_binary(const Mapping& mapping, Processor processor, const SearchPaths& paths,
                                     std::string& problem) {
  if (!mapping.image.empty() || mapping.path == "[vdso]") {
    auto file = ElfFile::from_image(mapping.image.empty() ? own_vdso() : mapping.image);
    problem = file ? objection(*file, mapping.path, mapping, processor) : mapping.path + " is no ELF image";
    return problem.empty() ? std::move(file) : nullptr;
  }
  std::string first_objection;
  for (const std::string& path : binary_candidates(mapping, paths)) {
    int error = 0;
    auto file = ElfFile::open(path, error);
    if (file) {
      problem = objection(*file, path, mapping, processor);
      if (problem.empty()) return file;
      if (first_objection.empty()) first_objection = problem;
    } else {
      problem = error != 0 ? fmt::format("{} cannot be read: {}", path, std::strerror(error))
                           : path + " is no ELF file";
    }
  }
  if (!first_objection.empty()) problem = first_objection;
  return nullptr;
}

std::unique_ptr<ElfFile> find_debug_file(const std::string& build_id, const std::string& path,
                                         const ElfFile* binary, const SearchPaths& paths) {
  if (build_id.empty()) return nullptr;
  GElf_Word checksum = 0;
  const char* link = binary != nullptr ? dwelf_elf_gnu_debuglink(binary->elf(), &checksum) : nullptr;
  const std::string home = std::filesystem::path(path).parent_path();
  const std::string own_name = std::filesystem::path(path).filename();
  const std::string name = link != nullptr ? link : own_name + ".debug";

  std::vector<std::string> candidates;
  for (const std::string& folder : paths.folders) {
    candidates.insert(
        candidates.end(),
        {by_build_id(folder, build_id) + ".debug", by_build_id(folder + kDebugFolder, build_id) + ".debug",
         fmt::format("{}/{}", folder, name), fmt::format("{}/{}/{}", folder, home, name),
         fmt::format("{}/{}", folder, own_name)});
  }
  candidates.insert(candidates.end(), {by_build_id(kDebugFolder, build_id) + ".debug", home + "/" + name,
                                       home + "/.debug/" + name, kDebugFolder + home + "/" + name, path});
  for (const std::string& candidate : candidates) {
    int error = 0;
    auto file = ElfFile::open(candidate, error);
    if (!file || file->build_id() != build_id) continue;
    const auto adds = [&](const char* section) {
      return file->section(section) != nullptr && (binary == nullptr || binary->section(section) == nullptr);
    };
    if (adds(".debug_info") || adds(".debug_frame") || adds(".debug_str") || adds(".symtab")) return file;
  }
  return nullptr;
}

}  // namespace calltape::unwind
