#include "tools/record/sample/sampled_code.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/core/records.h"
#include "runtime/core/word.h"
#include "tools/unwind/binary.h"

namespace calltape {
namespace {

using unwind::source_name;

bool may_start_threads(const unwind::Symbol& symbol) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"_start", "__libc_start_main", "__libc_start_main_impl", "__libc_start_call_main", "clone", "__clone",
       "clone3", "__clone3", "start_thread", "execute_native_thread_routine"});
  const std::string_view file = symbol.path.substr(symbol.path.rfind('/') + 1);
  return std::ranges::count(kNames, symbol.name) != 0 ||
         (symbol.name.empty() && (file.starts_with("libc.so") || file.starts_with("libstdc++.so")));
}

// A sample's body: the ABI, the registers unless that is none, the room for the stack, that many bytes, and
// how many of them were copied.
std::optional<unwind::Stack> unwind_sample(const unwind::AddressSpace& space, const std::string& body) {
  constexpr unsigned kStackPointer = kOwnProcessor == unwind::Processor::kX86_64 ? 7 : 31;
  const std::span words(reinterpret_cast<const uint64_t*>(body.data()), body.size() / sizeof(uint64_t));
  const size_t count = std::popcount(unwind::perf_register_mask(kOwnProcessor));
  if (words.size() < count + 2 || words[0] != PERF_SAMPLE_REGS_ABI_64) return std::nullopt;
  const unwind::Registers registers = unwind::registers_from_perf(kOwnProcessor, words.subspan(1, count));
  const std::span room = std::as_bytes(words.subspan(count + 2));
  const std::array memory = {unwind::MemoryBlock{registers.get(kStackPointer).value_or(0),
                                                 room.first(std::min<size_t>(words.back(), room.size()))}};
  return unwind::unwind(space, {registers, memory});
}

// Whether a hook has got no further than its second instruction. An interrupt lands a little after the
// instruction that it had to wait for, which is then most often one of the caller's.
bool has_just_begun(const unwind::AddressSpace& space, uint64_t pc, uint64_t return_address) {
  constexpr uint64_t kFirstInstructionBytes = 5;
  const auto place = space.place_of(return_address);
  if (kOwnProcessor != unwind::Processor::kX86_64 || !place || place->binary->file() == nullptr) return false;
  const auto distance = place->binary->file()->number_at(place->address - sizeof(int32_t), sizeof(int32_t));
  return distance && pc - (return_address + static_cast<int32_t>(*distance)) <= kFirstInstructionBytes;
}

}  // namespace

// What its site records say. They are there even if it is stripped.
struct SampledCode::TracedFile {
  std::map<uint64_t, uint64_t> hooks;  // From the link-time address that one returns to, to its function.
  absl::flat_hash_map<std::string, uint64_t> functions;  // By name.

  static std::unique_ptr<TracedFile> read(const unwind::Mapping& mapping) {
    int error = 0;
    const std::unique_ptr<ElfFile> elf = ElfFile::open(mapping.path, error);
    const ElfFile::Section* sites = elf != nullptr ? elf->section(abi::kSitesSection) : nullptr;
    // The samples of a program for another processor would be those of its emulator.
    if (sites == nullptr || elf->processor() != kOwnProcessor) return nullptr;
    auto file = std::make_unique<TracedFile>();
    if (elf->build_id() != mapping.build_id) return file;
    const std::string records = elf->read(sites->header.sh_addr, sites->header.sh_size);
    file->add_records(std::as_bytes(std::span(records)), sites->header.sh_addr);
    return file;
  }

  void add_records(runtime::Bytes records, uint64_t address) {
    runtime::for_each_record(records, [&](size_t offset, const abi::SiteRecord& record) {
      if (record.hook != 0) hooks[address + runtime::hook_end(record, offset)] = record.function;
      if (record.kind == abi::SiteKind::kEnter)
        functions[std::string(runtime::text_of(record).name)] = record.function;
    });
  }

  // A clone or cold part has the sites of its source function, if it has any. Returns 0 for untraced code.
  [[nodiscard]] uint64_t function_at(const unwind::AddressSpace& space, uint64_t address,
                                     const unwind::Symbol& symbol) const {
    if (const auto hook = hooks.upper_bound(symbol.function); symbol.function != 0 && hook != hooks.end()) {
      const std::optional<unwind::Symbol> there = space.symbol_at(address - symbol.address + hook->first - 1);
      if (there && there->function == symbol.function) return hook->second;
    }
    const std::string_view name = source_name(symbol.name);
    const auto function = name != symbol.name ? functions.find(std::string(name)) : functions.end();
    return function != functions.end() ? function->second : 0;
  }
};

SampledCode::SampledCode() = default;

SampledCode::~SampledCode() = default;

bool SampledCode::map(unwind::AddressSpace& space, unwind::Mapping mapping) {
  const bool is_file = mapping.path.starts_with('/');
  if (is_file && mapping.build_id.empty()) mapping.build_id = unwind::build_id_of_file(mapping.path);
  space.map(mapping);
  if (!is_file) return false;
  const auto [entry, added] = files_.try_emplace(&binaries_.binary_of(mapping, kOwnProcessor));
  if (added) entry->second = TracedFile::read(mapping);
  if (entry->second != nullptr) space.open(mapping.begin);
  return entry->second != nullptr;
}

const SampledCode::TracedFile* SampledCode::traced_file(const unwind::Binary* binary) const {
  const auto file = files_.find(binary);
  return file != files_.end() ? file->second.get() : nullptr;
}

bool SampledCode::follows_hook(const unwind::AddressSpace& space, uint64_t address) const {
  const auto place = space.place_of(address);
  const TracedFile* file = place ? traced_file(place->binary) : nullptr;
  return file != nullptr && file->hooks.contains(place->address);
}

uint32_t SampledCode::id_of(uint64_t function, std::string_view name, std::string_view object,
                            uint64_t address) {
  const auto [entry, added] =
      ids_.try_emplace({function, std::string(name), std::string(object), address}, ids_.size());
  if (added) {
    proto::SampledCode& code = new_code_.emplace_back();
    code.set_id(entry->second);
    code.set_function(function);
    code.set_name(std::string(name));
    code.set_object(std::string(object));
    code.set_address(address);
  }
  return entry->second;
}

SampledCode::Instruction SampledCode::instruction_at(const unwind::AddressSpace& space, uint64_t address) {
  const auto place = space.place_of(address);
  if (const auto known = place ? instructions_.find({place->binary, place->address}) : instructions_.end();
      known != instructions_.end()) {
    return known->second;
  }
  const std::optional<unwind::Symbol> symbol = space.symbol_at(address);
  if (!place || !symbol || symbol->path.empty()) return {.code = id_of(0, {}, {}, 0)};
  Instruction instruction{.in_runtime = symbol->in_runtime};
  if (!symbol->in_runtime) {
    const TracedFile* file = traced_file(place->binary);
    const uint64_t function = file != nullptr ? file->function_at(space, address, *symbol) : 0;
    const std::string_view name = source_name(symbol->name);
    instruction.code =
        name.empty() ? id_of(function, {}, symbol->path, symbol->function) : id_of(function, name, {}, 0);
    instruction.traced = function != 0;
    instruction.starts_threads = may_start_threads(*symbol);
  }
  return instructions_[{place->binary, place->address}] = instruction;
}

ThreadActivity::Sample SampledCode::read_sample(const unwind::AddressSpace& space, const PerfRecord& record) {
  ThreadActivity::Sample sample;
  sample.in_kernel = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  const std::optional<unwind::Stack> stack = unwind_sample(space, record.body);
  sample.cut = !stack || stack->stop != unwind::Stop::kComplete;
  if (!stack) return sample;
  size_t in_handlers = 0;  // How many frames belong to signal handlers, which may have interrupted a hook.
  size_t wanted = 0;       // How many are left without those that only start the thread.
  bool is_outside_traced = false;
  for (const unwind::Frame& frame : stack->frames) {
    if (frame.signal_return) {
      in_handlers = sample.frames.size();
      continue;
    }
    const Instruction instruction = instruction_at(space, frame.instruction());
    // An interrupt that finds the instruction after a hook has waited for the hook's last one.
    if (instruction.in_runtime || follows_hook(space, frame.pc)) {
      sample.in_hooks |= in_handlers == 0;
      sample.frames.resize(in_handlers);
      wanted = std::min(wanted, in_handlers);
    }
    // A last frame that makes no sense may come from a rewritten return address. If it is real, the trace has
    // it.
    const bool is_doubtful = instruction.traced && frame.frame_address == 0 && !sample.frames.empty() &&
                             &frame == &stack->frames.back();
    if (instruction.in_runtime || is_doubtful) continue;
    const auto address = static_cast<uint32_t>(frame.frame_address >> runtime::kFrameShift);
    sample.frames.push_back({instruction.code, instruction.traced ? address : 0});
    is_outside_traced |= instruction.traced;
    const bool is_entry_point =
        is_outside_traced && !instruction.traced && !sample.cut && &frame == &stack->frames.back();
    if (!instruction.starts_threads && !is_entry_point) wanted = sample.frames.size();
  }
  if (sample.in_hooks && !sample.in_kernel && stack->frames.size() > 1 &&
      follows_hook(space, stack->frames[1].pc))
    sample.in_hooks = !has_just_begun(space, stack->frames[0].pc, stack->frames[1].pc);
  // A stack that the traced calls must complete cannot have them, so none does.
  if (wanted != 0) sample.frames.resize(wanted);
  std::ranges::reverse(sample.frames);
  return sample;
}

}  // namespace calltape
