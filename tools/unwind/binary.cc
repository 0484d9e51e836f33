#include "tools/unwind/binary.h"

#include <elfutils/libdwelf.h>

#include <algorithm>
#include <utility>

#include "tools/unwind/arm/rules.h"
#include "tools/unwind/cfi.h"
#include "tools/unwind/find_files.h"
#include "tools/unwind/x64/walker.h"

namespace calltape::unwind {
namespace {

// The functions of the C API are the program's own calls, and so are shown.
bool is_runtime(const ElfFile* file, uint64_t address, std::string_view function, std::string_view path) {
  if (function.starts_with("calltape_")) return false;
  const ElfFile::Section* code = file != nullptr ? file->section("calltape_code") : nullptr;
  return (code != nullptr && code->holds(address)) || path.ends_with("/libcalltape_runtime.so");
}

}  // namespace

Binary::Binary(Mapping mapping, Processor processor, const SearchPaths& paths)
    : mapping_(std::move(mapping)), processor_(processor), paths_(paths) {}

Binary::~Binary() = default;

bool Binary::has_file() const {
  if (!mapping_.image.empty() || path() == "[vdso]") return true;
  return !path().empty() && !path().starts_with('[') && !path().starts_with("//anon") &&
         !path().starts_with("/memfd:");
}

ElfFile* Binary::file() {
  if (!file_) file_ = has_file() ? find_binary(mapping_, processor_, paths_, problem_) : nullptr;
  return file_->get();
}

ElfFile* Binary::debug_file() {
  if (!debug_file_) {
    const bool needed = file() == nullptr || file()->section(".debug_info") == nullptr;
    const std::string& build_id = file() != nullptr ? file()->build_id() : mapping_.build_id;
    debug_file_ = needed ? find_debug_file(build_id, path(), file(), paths_) : nullptr;
  }
  return debug_file_->get();
}

const SymbolTable& Binary::symbols() {
  if (!symbols_)
    symbols_.emplace(file(), file() != nullptr && file()->section(".symtab") ? nullptr : debug_file());
  return *symbols_;
}

Symbol Binary::symbol_at(uint64_t address) {
  const auto [entry, added] = named_.try_emplace(address);
  if (added) {
    const SymbolTable::Function* function = symbols().find(address);
    const std::string_view name = function != nullptr ? function->name : "";
    entry->second = {name, path(), address,
                     function != nullptr ? function->begin : unnamed_function_at(address),
                     is_runtime(file(), address, name, path())};
  }
  return entry->second;
}

const std::vector<uint64_t>& Binary::functions_with_tables() {
  if (!eh_frame_functions_) eh_frame_functions_ = eh_frame_functions(*file());
  return *eh_frame_functions_;
}

uint64_t Binary::unnamed_function_at(uint64_t address) {
  if (file() == nullptr || abi_of(processor_) == nullptr) return 0;
  const auto after = std::ranges::upper_bound(functions_with_tables(), address);
  if (after == functions_with_tables().begin()) return 0;
  const std::optional<Rule> rule = dwarf_rule(address);
  return rule && rule->method == Method::kEhFrame ? after[-1] : 0;
}

std::vector<SourceFrame> Binary::source_at(uint64_t address) {
  if (!source_lines_) {
    ElfFile* source = debug_file() != nullptr ? debug_file() : file();
    Dwarf* dwarf = source != nullptr ? source->dwarf() : nullptr;
    if (dwarf == nullptr) return {};
    const char* name = nullptr;
    const void* id = nullptr;
    if (const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id); size > 0) {
      shared_debug_file_ =
          find_debug_file(std::string(static_cast<const char*>(id), size), name, nullptr, paths_);
      if (shared_debug_file_) dwarf_setalt(dwarf, shared_debug_file_->dwarf());
    }
    source_lines_.emplace(dwarf);
  }
  return source_lines_->at(address);
}

const Rule* Binary::rule_at(uint64_t pc, bool interrupted) {
  const auto [entry, added] = rules_.try_emplace(std::pair(pc, interrupted));
  if (added && file() != nullptr) entry->second = find_rule(pc, interrupted);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Rule> Binary::dwarf_rule(uint64_t address) {
  const Abi& abi = *abi_of(processor_);
  if (!std::exchange(tried_eh_frame_, true)) eh_frame_.reset(dwarf_getcfi_elf(file()->elf()));
  if (auto rule = cfi_rule(eh_frame_.get(), address, abi, Method::kEhFrame)) return rule;
  for (ElfFile* source : {file(), debug_file()}) {
    if (source == nullptr || source->section(".debug_frame") == nullptr) continue;
    if (auto rule = cfi_rule(dwarf_getcfi(source->dwarf()), address, abi, Method::kDebugFrame)) return rule;
  }
  return std::nullopt;
}

std::optional<Rule> Binary::find_rule(uint64_t pc, bool interrupted) {
  const uint64_t address = (processor_ == Processor::kArm ? pc & ~uint64_t{1} : pc) - (interrupted ? 0 : 1);
  if (!file()->is_code(address)) return std::nullopt;
  if (auto rule = dwarf_rule(address)) return rule;
  if (plt_at(*file(), address) != nullptr) return std::nullopt;
  const SymbolTable::Function* function = symbols().find(address);
  // The cold part of a function has a symbol, but begins with the frame in place.
  if (function != nullptr && function->name.find(".cold") != std::string_view::npos) function = nullptr;
  if (processor_ == Processor::kX86_64)
    return x64::walk_instructions(code_around(address), pc, interrupted,
                                  function != nullptr ? function->begin : 0);
  if (processor_ != Processor::kArm) return std::nullopt;
  if (auto rule = arm::exidx_rule(*file(), pc, interrupted)) return rule;
  return arm::instructions_rule(*file(), pc, interrupted, function);
}

// A sweep takes time. Where tables cover most of a binary, as much as lies near the address will do.
x64::CodeMap& Binary::code_around(uint64_t address) {
  constexpr uint64_t kDistrict = 128 << 10;
  constexpr uint64_t kLargeFunction = 8 << 10;
  ElfFile::Range window = file()->code_extent();
  if (window.size > 3 * kDistrict && functions_with_tables().size() > window.size / kLargeFunction)
    window = {std::max(address - address % kDistrict, kDistrict) - kDistrict, 3 * kDistrict};
  return code_maps_.try_emplace(window.begin, *file(), window).first->second;
}

ReturnSite Binary::return_site(uint64_t pc) {
  const auto [entry, added] = return_sites_.try_emplace(pc);
  if (added && file() != nullptr) entry->second = inspect_return_site(*file(), pc);
  return entry->second;
}

}  // namespace calltape::unwind
