#include "tools/unwind/x64/code_map.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstring>

#include "tools/unwind/instructions.h"

namespace calltape::unwind::x64 {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kFunctionAlignment = 16;
constexpr uint64_t kLongestPadding = 64;
constexpr uint64_t kMostCases = 2048;
// Of the search for a callee's return.
constexpr int kDeepestCallee = 32;
constexpr size_t kMostInstructions = 4096;

// Functions of the C and C++ libraries.
bool never_returns(std::string_view name) {
  static const absl::flat_hash_set<std::string_view> names = {"abort",
                                                              "exit",
                                                              "_exit",
                                                              "_Exit",
                                                              "quick_exit",
                                                              "pthread_exit",
                                                              "thrd_exit",
                                                              "err",
                                                              "errx",
                                                              "verr",
                                                              "verrx",
                                                              "longjmp",
                                                              "_longjmp",
                                                              "siglongjmp",
                                                              "__longjmp_chk",
                                                              "__assert",
                                                              "__assert_fail",
                                                              "__assert_perror_fail",
                                                              "__stack_chk_fail",
                                                              "__chk_fail",
                                                              "__fortify_fail",
                                                              "__libc_start_main",
                                                              "__pthread_unwind_next",
                                                              "_Unwind_Resume",
                                                              "__cxa_throw",
                                                              "__cxa_rethrow",
                                                              "__cxa_bad_cast",
                                                              "__cxa_bad_typeid",
                                                              "__cxa_call_unexpected",
                                                              "__cxa_call_terminate",
                                                              "__cxa_throw_bad_array_new_length",
                                                              "_ZSt9terminatev"};
  return names.contains(name) ||
         (name.starts_with("_ZSt") && (name.find("__throw_") != std::string_view::npos ||
                                       name.find("assert_fail") != std::string_view::npos ||
                                       name.find("rethrow_exception") != std::string_view::npos));
}

std::span<const CodeMap::Jump> with(const std::vector<CodeMap::Jump>& jumps, uint64_t CodeMap::Jump::* key,
                                    uint64_t value) {
  const auto range = std::ranges::equal_range(jumps, value, {}, key);
  return {range.begin(), range.end()};
}

}  // namespace

CodeMap::CodeMap(const ElfFile& file, ElfFile::Range window)
    : file_(file), imports_(read_imports(file)), begin_(window.begin), starts_(window.size) {
  std::vector<TableUse> uses;
  IndirectJumps indirect;
  std::vector<ElfFile::Range> ranges = file.code_ranges();
  std::ranges::sort(ranges, {}, &ElfFile::Range::begin);
  uint64_t swept = window.begin;
  for (const ElfFile::Range& range : ranges) {
    const uint64_t begin = std::max(range.begin, swept);
    const uint64_t end = std::min(range.begin + range.size, window.begin + window.size);
    if (begin >= end) continue;
    sweep({begin, end - begin}, uses, indirect);
    swept = end;
  }
  const std::vector<uint64_t> exported = exported_functions(file);
  functions_.insert(functions_.end(), exported.begin(), exported.end());
  std::ranges::sort(functions_);
  functions_.erase(std::unique(functions_.begin(), functions_.end()), functions_.end());

  // A table ends where the next begins, if not before.
  std::ranges::sort(uses, {}, &TableUse::table);
  for (const TableUse& use : uses) {
    const auto next = std::ranges::upper_bound(uses, use.table, {}, &TableUse::table);
    if (cases_.size() < starts_.size())
      add_switch(use, next != uses.end() ? next->table : UINT64_MAX, indirect);
  }
  jumps_.insert(jumps_.end(), cases_.begin(), cases_.end());
  std::ranges::sort(jumps_, {}, [](const Jump& jump) { return std::pair(jump.to, jump.from); });
  std::ranges::sort(cases_, {}, [](const Jump& jump) { return std::pair(jump.from, jump.to); });
}

void CodeMap::sweep(ElfFile::Range range, std::vector<TableUse>& uses, IndirectJumps& indirect) {
  constexpr int kMostAfterAddition = 8;
  const std::string code = file_.read(range.begin, range.size);
  int since_addition = kMostAfterAddition;
  for (size_t offset = 0; offset < code.size();) {
    const uint64_t address = range.begin + offset;
    const Instruction instruction = decode(std::string_view(code).substr(offset), address);
    starts_[address - begin_] = true;
    if (instruction.table) uses.push_back({address, *instruction.table});
    if (instruction.target && instruction.flow == Flow::kCall) {
      functions_.push_back(*instruction.target);
    } else if (instruction.target) {
      jumps_.push_back({address, *instruction.target});
    } else if (instruction.flow == Flow::kJump && !instruction.slot) {
      indirect.all.push_back(address);
      if (since_addition < kMostAfterAddition) indirect.after_addition.push_back(address);
    }
    const bool goes_on = instruction.flow == Flow::kNext;
    since_addition = instruction.adds_registers ? 0
                     : goes_on                  ? std::min(since_addition + 1, kMostAfterAddition)
                                                : kMostAfterAddition;
    offset += instruction.length;
  }
}

// Entries of 4 bytes are offsets from the table, and those of 8 addresses. It stops at the first that is no
// label.
std::vector<uint64_t> CodeMap::read_table(uint64_t table, uint64_t end, unsigned entry_size) const {
  std::vector<uint64_t> labels;
  for (uint64_t at = table; at < end && labels.size() < kMostCases; at += entry_size) {
    const std::optional<uint64_t> entry = file_.number_at(at, entry_size);
    if (!entry) break;
    const uint64_t label = entry_size == 8 ? *entry : table + sign_extend(*entry, 32);
    if (!starts_instruction(label) || is_function(label)) break;
    labels.push_back(label);
  }
  return labels;
}

// The jump that uses a table is taken to be the next one in the same function.
void CodeMap::add_switch(const TableUse& use, uint64_t end, const IndirectJumps& indirect) {
  if (use.table % 4 != 0 || starts_instruction(use.table)) return;
  const auto next_function = std::ranges::upper_bound(functions_, use.instruction);
  for (const unsigned entry_size : {4, 8}) {
    const std::vector<uint64_t>& jumps = entry_size == 4 ? indirect.after_addition : indirect.all;
    const auto jump = std::ranges::lower_bound(jumps, use.instruction);
    if (jump == jumps.end() || (next_function != functions_.end() && *next_function <= *jump)) continue;
    std::vector<uint64_t> labels = read_table(use.table, end, entry_size);
    if (entry_size == 8 && *jump != use.instruction) {
      // The labels of a computed goto, unlike a table of functions, lie around their jump and are not all
      // aligned.
      const auto outside = std::ranges::find_if(labels, [&](uint64_t label) {
        return std::ranges::upper_bound(functions_, label) != next_function;
      });
      labels.erase(outside, labels.end());
      if (std::ranges::all_of(labels, [](uint64_t label) { return label % kFunctionAlignment == 0; }))
        continue;
    }
    if (labels.size() < 2) continue;
    std::ranges::sort(labels);
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    for (const uint64_t label : labels) cases_.push_back({*jump, label});
    return;
  }
}

std::string_view CodeMap::bytes_at(uint64_t address) {
  if (!file_.is_code(address)) return {};
  const uint64_t first = address - address % kPageSize;
  // A segment may begin inside a page.
  const uint64_t begin = file_.is_code(first) ? first : address;
  const auto [page, added] = pages_.try_emplace(begin);
  if (added) page->second = file_.read(begin, (begin == first ? kPageSize : 0) + kLongestInstruction);
  return std::string_view(page->second).substr(std::min<size_t>(address - begin, page->second.size()));
}

bool CodeMap::starts_instruction(uint64_t address) const {
  return address - begin_ < starts_.size() && starts_[address - begin_];
}

std::optional<uint64_t> CodeMap::before(uint64_t address) const {
  for (uint64_t length = 1; length <= kLongestInstruction; ++length) {
    if (starts_instruction(address - length)) return address - length;
  }
  return std::nullopt;
}

bool CodeMap::is_function(uint64_t address) const { return std::ranges::binary_search(functions_, address); }

std::span<const CodeMap::Jump> CodeMap::jumps_to(uint64_t address) const {
  return with(jumps_, &Jump::to, address);
}

std::span<const CodeMap::Jump> CodeMap::cases_of(uint64_t indirect_jump) const {
  return with(cases_, &Jump::from, indirect_jump);
}

bool CodeMap::is_local(const Instruction& call) const {
  return call.target && plt_at(file_, *call.target) == nullptr;
}

std::optional<int> CodeMap::doubt_after_call(uint64_t address, const Instruction& call) {
  const uint64_t end = address + call.length;
  uint64_t next = end;
  bool shared = false;  // Whether other code leads there too.
  for (; next - end < kLongestPadding; next += at(next).length) {
    if (is_function(next)) return std::nullopt;
    shared = !jumps_to(next).empty();
    if (shared || at(next).flow != Flow::kNop) break;
  }
  const Returns answer = returns(call);
  if (answer == Returns::kNo) return std::nullopt;
  if (shared) return answer == Returns::kYes ? 1 : 2;
  // Padding that leads to no label leads to a function that is only called through pointers. -O0 leaves
  // single nops.
  if (next - end > 1 && next % kFunctionAlignment == 0) return std::nullopt;
  return 0;
}

CodeMap::Returns CodeMap::returns(const Instruction& call) {
  if (call.target) return function_returns(*call.target);
  const auto import = call.slot ? imports_.find(*call.slot) : imports_.end();
  if (import == imports_.end()) return Returns::kPerhaps;
  if (never_returns(import->second.name)) return Returns::kNo;
  return import->second.definition != 0 ? function_returns(import->second.definition) : Returns::kPerhaps;
}

CodeMap::Returns CodeMap::function_returns(uint64_t function) {
  if (depth_ == kDeepestCallee) return Returns::kPerhaps;
  // The first answer serves a function that calls itself.
  if (const auto [known, added] = returns_.try_emplace(function, Returns::kPerhaps); !added)
    return known->second;
  ++depth_;
  Returns answer = Returns::kNo;
  absl::flat_hash_set<uint64_t> seen;
  std::vector<uint64_t> pending{function};
  std::vector<uint64_t> calls;  // They wait, as each takes a search of its own.
  while (answer != Returns::kYes && (!pending.empty() || !calls.empty())) {
    std::vector<uint64_t>& source = pending.empty() ? calls : pending;
    const uint64_t address = source.back();
    source.pop_back();
    const Instruction instruction = at(address);
    const uint64_t next = address + instruction.length;
    if (&source == &calls) {
      if (doubt_after_call(address, instruction)) pending.push_back(next);
      continue;
    }
    if (seen.size() == kMostInstructions) answer = Returns::kPerhaps;
    if (seen.size() == kMostInstructions || !seen.insert(address).second) continue;
    if (instruction.flow == Flow::kReturn) answer = Returns::kYes;
    if (instruction.flow == Flow::kCall) calls.push_back(address);
    if (instruction.flow == Flow::kNext || instruction.flow == Flow::kNop ||
        instruction.flow == Flow::kBranch)
      pending.push_back(next);
    if (instruction.flow != Flow::kJump && instruction.flow != Flow::kBranch) continue;
    for (const Jump& jump : cases_of(address)) pending.push_back(jump.to);
    if (instruction.target && !is_function(*instruction.target)) {
      pending.push_back(*instruction.target);
    } else if (cases_of(address).empty()) {
      answer = std::max(answer, returns(instruction));  // A tail call.
    }
  }
  --depth_;
  return returns_[function] = answer;
}

}  // namespace calltape::unwind::x64
