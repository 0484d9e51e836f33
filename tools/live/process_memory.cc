#include "tools/live/process_memory.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

#include "runtime/port/linux/live_process.h"

namespace calltape {
namespace {

std::string why_refused(const std::string& folder) {
  struct stat process{};
  if (stat(folder.c_str(), &process) == 0 && process.st_uid != geteuid() && geteuid() != 0)
    return "it belongs to another user; run this as that user or as root";
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  if (scope != 0) {
    return fmt::format(
        "kernel.yama.ptrace_scope is {}; run this as root, set that to 0 with sysctl, or have the program "
        "call prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY)",
        scope);
  }
  return "it has changed its user or made itself undumpable, or a security policy forbids it; this needs "
         "CAP_SYS_PTRACE";
}

}  // namespace

// The main thread may have ended before the others, and then has no memory.
std::string folder_of_living_thread(pid_t pid) {
  std::string folder = fmt::format("/proc/{}", pid);
  std::error_code error;
  const std::filesystem::directory_iterator threads(folder + "/task", error);
  if (error) throw std::runtime_error(fmt::format("there is no process {}", pid));
  const auto has_memory = [](const std::string& thread) {
    uint64_t pages = 0;
    std::ifstream(thread + "/statm") >> pages;
    return pages != 0;
  };
  if (has_memory(folder)) return folder;
  for (const auto& thread : threads) {
    if (has_memory(thread.path())) return thread.path();
  }
  throw std::runtime_error(fmt::format("process {} has ended, or is part of the kernel", pid));
}

ProcessMemory::ProcessMemory(pid_t pid, Access access)
    : pid_(pid),
      folder_(folder_of_living_thread(pid)),
      file_(folder_ + "/mem", access == Access::kRead ? O_RDONLY : O_RDWR) {
  if (file_.error() == 0) return;
  const bool refused = file_.error() == EACCES || file_.error() == EPERM;
  throw std::runtime_error(fmt::format("cannot look into process {}: {}", pid,
                                       refused ? why_refused(folder_) : std::strerror(file_.error())));
}

std::string ProcessMemory::name() const { return fmt::format("process {}", pid_); }

// Reading a mapped data file would page it all in, so only ELF files count.
std::vector<Memory::Region> ProcessMemory::data_regions() const {
  std::vector<Region> regions;
  std::set<std::pair<std::string_view, uint64_t>> elf_files;
  for (const runtime::LiveProcess process(pid_); const runtime::Region& region : process.regions) {
    if (region.inode == 0 || !region.readable || region.shared) continue;
    std::array<std::byte, SELFMAG> magic{};
    if (region.file_offset == 0 && read_bytes(region.begin, magic) &&
        std::memcmp(magic.data(), ELFMAG, SELFMAG) == 0)
      elf_files.emplace(region.path, region.inode);
    if (region.writable && elf_files.contains({region.path, region.inode}))
      regions.push_back({region.begin, region.end});
  }
  return regions;
}

bool ProcessMemory::read_bytes(uint64_t address, std::span<std::byte> out) const {
  return file_.read_at(address, out);
}

bool ProcessMemory::write_bytes(uint64_t address, std::span<const std::byte> bytes) const {
  return pwrite(file_.number(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

std::optional<pid_t> parse_pid(const std::string& text) {
  pid_t pid = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, pid);
  return error == std::errc() && stop == end && pid > 0 ? std::optional(pid) : std::nullopt;
}

}  // namespace calltape
