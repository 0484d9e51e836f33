#include "runtime/port/linux/stack_saver.h"

#include <link.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace calltape::runtime {
namespace {

constexpr size_t kPacketBytes = 256 << 10;
constexpr size_t kLargestVdso = 64 << 10;
constexpr size_t kLargestNotes = 1024;
// A function may keep data this far below the stack pointer.
constexpr size_t kRedZone = 128;
constexpr size_t kStackAlignment = 16;
// An overflow may leave the stack pointer this far below its stack.
constexpr size_t kLargestGuard = 1 << 20;
constexpr size_t kSmallestSignalStack = 2048;
constexpr size_t kLargestSignalFrame = 64 << 10;

template <typename T>
bool read_object(const StackSource& source, uintptr_t address, T& out) {
  return source.read(address, std::as_writable_bytes(std::span(&out, 1)));
}

Bytes build_id_among(Bytes notes) {
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const uint64_t content = sizeof note + padded(note.n_namesz);
    const uint64_t end = content + padded(note.n_descsz);
    if (end > notes.size()) break;
    const std::string_view owner(reinterpret_cast<const char*>(notes.data()) + sizeof note, note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && owner == std::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU))
      return notes.subspan(content, note.n_descsz);
    notes = notes.subspan(end);
  }
  return {};
}

// Of the file whose first byte is mapped at `start`. The result lies in `room`.
Bytes build_id_at(const StackSource& source, uintptr_t start, std::span<std::byte> room) {
  ElfW(Ehdr) header{};
  if (!read_object(source, start, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  std::optional<uintptr_t> bias;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    if (!read_object(source, start + header.e_phoff + index * sizeof segment, segment)) break;
    if (segment.p_type == PT_LOAD && !bias) bias = start - (segment.p_vaddr - segment.p_offset);
    if (segment.p_type != PT_NOTE) continue;
    const std::span notes = room.first(std::min<size_t>({segment.p_filesz, kLargestNotes, room.size()}));
    if (!source.read(bias ? *bias + segment.p_vaddr : start + segment.p_offset, notes)) continue;
    if (const Bytes id = build_id_among(notes); !id.empty()) return id;
  }
  return {};
}

}  // namespace

uintptr_t auxiliary_value(Bytes auxiliary_vector, uintptr_t type) {
  for (ElfW(auxv_t) entry{}; auxiliary_vector.size() >= sizeof entry;
       auxiliary_vector = auxiliary_vector.subspan(sizeof entry)) {
    std::memcpy(&entry, auxiliary_vector.data(), sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return 0;
}

// The program may be dying for lack of memory, and then gets shorter copies.
StackSaver::StackSaver(PacketWriter& packets, uint64_t process) : packets_(packets), process_(process) {
  for (size_t bytes = kCrashedBytes; bytes >= cpu::kPageBytes && room_.empty(); bytes /= 4) {
    if (void* memory = memory_.emplace(bytes).memory()) room_ = {static_cast<std::byte*>(memory), bytes};
  }
}

void StackSaver::write_mappings(const StackSource& source) {
  constexpr std::string_view kDeleted = " (deleted)";
  const Region* file_start = nullptr;
  for (const Region& region : source.regions) {
    if (region.file_offset == 0 && region.path.starts_with('/')) file_start = &region;
    if (!region.executable) continue;
    MappingFacts mapping = {region.begin, region.end, region.file_offset, region.path, {}, {}};
    if (mapping.path.ends_with(kDeleted)) mapping.path.remove_suffix(kDeleted.size());
    if (region.path == "[vdso]") {
      const std::span image =
          room_.first(std::min<size_t>({region.end - region.begin, kLargestVdso, room_.size()}));
      if (source.read(region.begin, image)) mapping.image = image;
    } else if (!region.path.starts_with('/')) {
      mapping.path = "";
    } else if (file_start != nullptr && file_start->path == region.path) {
      mapping.build_id = build_id_at(source, file_start->begin, room_);
    }
    packets_.mapping(process_, mapping);
  }
}

StackSaver::Block StackSaver::copy(const StackSource& source, uintptr_t stack_pointer, bool crashed,
                                   std::span<std::byte> room) {
  auto region = std::ranges::upper_bound(source.regions, stack_pointer, {}, &Region::end);
  if (region != source.regions.end() && !region->readable) ++region;
  if (region == source.regions.end() ||
      (region->begin > stack_pointer && region->begin - stack_pointer > kLargestGuard))
    return {};
  const bool is_main = source.main_stack_end > region->begin && source.main_stack_end < region->end;
  const bool guarded = region != source.regions.begin() && !region[-1].readable &&
                       region[-1].end == region->begin && region[-1].end - region[-1].begin <= kLargestGuard;
  const size_t limit = !is_main && !guarded ? kUnguardedBytes : crashed ? kCrashedBytes : kOtherBytes;
  const uintptr_t end = is_main ? source.main_stack_end : region->end;

  const uintptr_t red_zone = (stack_pointer - std::min(stack_pointer, kRedZone)) & -kStackAlignment;
  Block block = {std::max(red_zone, region->begin), {}};
  for (uintptr_t at = block.address; at < end;) {
    const uintptr_t piece_end =
        at < stack_pointer ? stack_pointer : at - at % cpu::kPageBytes + cpu::kPageBytes;
    const size_t size = std::min(piece_end, end) - at;
    const size_t used = block.bytes.size();
    if (used + size > std::min(limit, room.size())) break;
    if (source.read(at, room.subspan(used, size))) {
      block.bytes = room.first(used + size);
    } else if (used == 0 && at - red_zone < kLargestGuard) {
      block.address = at + size;  // A guard need not be a region of its own.
    } else {
      break;
    }
    at += size;
  }
  return block;
}

// At the top of an alternate stack the kernel leaves a context that describes that stack, and has the stack
// pointer of another.
std::optional<StackSaver::Interruption> StackSaver::find_interruption(const Block& block) {
  constexpr unsigned kStackFlags = SS_ONSTACK | 1U << 31;  // The latter is SS_AUTODISARM.
  constexpr size_t kContextBytes = offsetof(ucontext_t, uc_mcontext) + sizeof(mcontext_t);
  if (block.address % alignof(ucontext_t) != 0) return std::nullopt;
  for (size_t offset = 0; offset + kContextBytes <= block.bytes.size(); offset += alignof(ucontext_t)) {
    const auto& context = *reinterpret_cast<const ucontext_t*>(&block.bytes[offset]);
    const auto begin = reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
    const uintptr_t end = begin + context.uc_stack.ss_size;
    const uintptr_t here = block.address + offset;
    if (context.uc_link != nullptr || (context.uc_stack.ss_flags & ~kStackFlags) != 0 ||
        context.uc_stack.ss_size < kSmallestSignalStack || begin == 0 ||
        begin > block.address + kRedZone + kStackAlignment || end < here + kContextBytes ||
        end - here > kLargestSignalFrame) {
      continue;
    }
    const uintptr_t interrupted = registers_in(context.uc_mcontext).values[kStackPointer];
    if (interrupted == 0 || (interrupted >= begin && interrupted < end)) continue;
    return Interruption{std::min(block.bytes.size(), end - block.address), interrupted};
  }
  return std::nullopt;
}

void StackSaver::take(const StackSource& source, const Registers& registers, bool crashed) {
  forget();
  registers_ = registers;
  blocks_[0] = copy(source, registers.values[kStackPointer], crashed, room_);
  const std::optional<Interruption> interruption = find_interruption(blocks_[0]);
  if (!interruption) return;
  blocks_[1] = copy(source, interruption->stack_pointer, crashed, room_.subspan(interruption->own_bytes));
  // Otherwise it may be a chance match.
  if (!blocks_[1].bytes.empty()) blocks_[0].bytes = blocks_[0].bytes.first(interruption->own_bytes);
}

void StackSaver::forget() {
  registers_.known = 0;
  blocks_ = {};
}

void StackSaver::write(StackFacts facts) {
  facts.processor = kProcessor;
  facts.known_registers = registers_.known;
  facts.registers = std::span(registers_.values).first(std::bit_width(registers_.known));
  packets_.stack(process_, facts);
  for (const auto& [address, bytes] : blocks_) {
    for (size_t done = 0; done < bytes.size(); done += kPacketBytes) {
      packets_.stack_copy(process_, facts.tid, address + done,
                          bytes.subspan(done, std::min(kPacketBytes, bytes.size() - done)));
    }
  }
  forget();
}

}  // namespace calltape::runtime
