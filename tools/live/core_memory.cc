#include "tools/live/core_memory.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <stdexcept>

#include "runtime/port/linux/stack_saver.h"
#include "tools/record/snapshot/live_stacks.h"

#include "runtime/core/processor.h"

namespace calltape {
namespace {

// The notes of a thread take up to about 12 KiB.
constexpr uint64_t kMostNoteBytes = 1 << 30;

// Takes a T from the front of `bytes`, if there is one.
template <typename T>
bool take(std::string_view& bytes, T& out) {
  if (bytes.size() < sizeof out) return false;
  std::memcpy(&out, bytes.data(), sizeof out);
  bytes.remove_prefix(sizeof out);
  return true;
}

std::string_view take_padded(std::string_view& bytes, size_t size) {
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(std::min(bytes.size(), (size + 3) / 4 * 4));
  return taken;
}

constexpr auto kBegin = [](const auto& entry) { return entry.region.begin; };

template <typename Entry>
const Entry* entry_at(const std::vector<Entry>& entries, uint64_t address) {
  const auto after = std::ranges::upper_bound(entries, address, {}, kBegin);
  return after != entries.begin() && address < after[-1].region.end ? &after[-1] : nullptr;
}

struct CoreStacks final : runtime::StackSource {
  explicit CoreStacks(const Memory& core) : memory(core) {}
  [[nodiscard]] bool read(uintptr_t address, std::span<std::byte> out) const override {
    return memory.read_bytes(address, out);
  }

  const Memory& memory;
};

}  // namespace

CoreMemory::CoreMemory(std::string path) : path_(std::move(path)), file_(path_, O_RDONLY) {
  if (file_.error() != 0)
    throw std::runtime_error(fmt::format("cannot read {}: {}", path_, std::strerror(file_.error())));
  Elf64_Ehdr header{};
  if (!file_.read_at(0, std::as_writable_bytes(std::span(&header, 1))) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_type !=
          (header.e_ident[EI_DATA] == ELFDATA2MSB ? runtime::byte_swapped<Elf64_Half>(ET_CORE) : ET_CORE)) {
    throw std::runtime_error(
        path_ +
        " is not a core file; a compressed one must be unpacked first, and firmware's dump needs --elf");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
    throw std::runtime_error(
        path_ +
        " is the core file of another kind of processor; the program can call calltape_snapshot() instead");

  struct stat status{};
  fstat(file_.number(), &status);
  const auto require = [&, size = static_cast<uint64_t>(status.st_size)](uint64_t offset, uint64_t bytes) {
    if (bytes == 0 || (offset <= size && bytes <= size - offset)) return;
    throw std::runtime_error(
        fmt::format("{} is cut short at {} bytes; check `ulimit -c` and the free space", path_, size));
  };
  const auto read_part = [&](uint64_t offset, auto part) {
    require(offset, part.size_bytes());
    if (!file_.read_at(offset, std::as_writable_bytes(part)))
      throw std::runtime_error("cannot read " + path_);
  };

  Elf64_Shdr overflow{};  // Holds a count that is too large for the header.
  if (header.e_phnum == PN_XNUM) read_part(header.e_shoff, std::span(&overflow, 1));
  const uint64_t count = header.e_phnum == PN_XNUM ? overflow.sh_info : header.e_phnum;
  for (uint64_t index = 0; index < count; ++index) {
    Elf64_Phdr entry{};
    read_part(header.e_phoff + index * sizeof entry, std::span(&entry, 1));
    require(entry.p_offset, entry.p_filesz);
    if (entry.p_type == PT_LOAD)
      areas_.push_back({{entry.p_vaddr, entry.p_vaddr + entry.p_memsz}, entry.p_flags});
    if (entry.p_type == PT_LOAD && entry.p_filesz != 0) {
      segments_.push_back(
          {{entry.p_vaddr, entry.p_vaddr + entry.p_filesz}, entry.p_offset, (entry.p_flags & PF_W) != 0});
    } else if (entry.p_type == PT_NOTE && files_.empty()) {
      std::string notes(std::min(entry.p_filesz, kMostNoteBytes), '\0');
      read_part(entry.p_offset, std::span(notes));
      read_notes(notes);
    }
  }
  std::ranges::sort(segments_, {}, kBegin);
  std::ranges::sort(files_, {}, kBegin);
}

void CoreMemory::read_notes(std::string_view notes) {
  bool from_debugger = false;
  for (Elf64_Nhdr header{}; take(notes, header);) {
    const std::string_view owner = take_padded(notes, header.n_namesz);
    std::string_view content = take_padded(notes, header.n_descsz);
    from_debugger |= owner.starts_with("GDB");
    if (!owner.starts_with("CORE")) continue;
    if (header.n_type == NT_FILE) read_file_note(content);
    if (header.n_type == NT_AUXV) auxiliary_vector_ = content;
    elf_prstatus thread{};
    if (header.n_type != NT_PRSTATUS || !take(content, thread)) continue;
    threads_.push_back({static_cast<uint32_t>(thread.pr_pid),
                        {reinterpret_cast<const char*>(&thread.pr_reg), sizeof thread.pr_reg}});
    // The thread that got the signal comes first.
    if (signalled_tid_ == 0) {
      signalled_tid_ = thread.pr_pid;
      signal_ = std::max<int>(thread.pr_cursig, 0);
    }
  }
  // A debugger stops a process with these.
  if (signal_ == SIGSTOP || (from_debugger && (signal_ == SIGTRAP || signal_ == SIGINT))) signal_ = 0;
}

// A count and a page size; a start, an end and an offset in pages for each mapping; and then their paths.
void CoreMemory::read_file_note(std::string_view note) {
  uint64_t count = 0;
  uint64_t page_bytes = 0;
  if (!take(note, count) || !take(note, page_bytes)) return;
  const size_t first = files_.size();
  uint64_t pages = 0;
  for (Region region{}; count != 0 && take(note, region) && take(note, pages); --count)
    files_.push_back({region, pages * page_bytes});
  for (MappedFile& file : std::span(files_).subspan(first)) {
    file.path = note.substr(0, note.find('\0'));
    note.remove_prefix(std::min(note.size(), file.path.size() + 1));
  }
}

// The kernel leaves out the list of files if it is very long.
std::vector<Memory::Region> CoreMemory::data_regions() const {
  std::vector<Region> regions;
  for (const Segment& segment : segments_) {
    if (segment.writable && (files_.empty() || entry_at(files_, segment.region.begin) != nullptr))
      regions.push_back(segment.region);
  }
  return regions;
}

bool CoreMemory::read_bytes(uint64_t address, std::span<std::byte> out) const {
  while (!out.empty()) {
    const Segment* segment = entry_at(segments_, address);
    if (segment == nullptr) return false;
    const size_t size = std::min<uint64_t>(out.size(), segment->region.end - address);
    if (!file_.read_at(segment->offset + (address - segment->region.begin), out.first(size))) return false;
    out = out.subspan(size);
    address += size;
  }
  return true;
}

void CoreMemory::write_stacks(uint64_t process, runtime::PacketWriter& packets) const {
  const runtime::Bytes auxiliary_vector = std::as_bytes(std::span(auxiliary_vector_));
  const uintptr_t vdso = runtime::auxiliary_value(auxiliary_vector, AT_SYSINFO_EHDR);
  // A debugger calls a guard readable, and leaves out the areas of code.
  std::map<uint64_t, runtime::Region> by_end;
  for (const auto& [region, flags] : areas_) {
    by_end[region.end] = {region.begin,        region.end,          0,
                          (flags & PF_W) != 0, (flags & PF_X) != 0, region.begin == vdso ? "[vdso]" : ""};
  }
  for (const auto& [region, offset, path] : files_) {
    runtime::Region& known =
        by_end.try_emplace(region.end, runtime::Region{0, 0, 0, false, true, ""}).first->second;
    known = {region.begin, region.end, offset, known.readable, known.executable, path};
  }
  std::vector<runtime::Region> regions;
  for (const auto& [end, region] : by_end) {
    if (region.begin < end) regions.push_back(region);
  }
  CoreStacks source(*this);
  source.regions = regions;
  source.main_stack_end = runtime::auxiliary_value(auxiliary_vector, AT_RANDOM);

  runtime::StackSaver saver(packets, process);
  saver.write_mappings(source);
  for (const auto& [tid, registers] : threads_) {
    runtime::StackFacts facts;
    facts.tid = tid;
    facts.crashed = signal_ != 0 && tid == signalled_tid_;
    saver.take(source,
               saved_form_of(unwind::registers_from_ptrace(
                   static_cast<unwind::Processor>(runtime::kProcessor), std::as_bytes(std::span(registers)))),
               facts.crashed);
    saver.write(facts);
  }
}

}  // namespace calltape
