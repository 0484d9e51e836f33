// Checks the instruction walker against `.eh_frame` at every call site of x86-64 binaries.
//
//   check-walker [--right=PERCENT] [--wrong=PERCENT] [--every=N] [--list] FILE...
//
// An answer is right if the frame address, the return address and all six callee-saved registers are the
// table's. It is wrong if any differs, and otherwise missing. The status is 1 if a file has less right or no
// less wrong than given.
// --every checks each Nth instruction as an interrupted frame instead. --list shows what was not right.
#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tools/unwind/cfi.h"
#include "tools/unwind/x64/walker.h"

namespace calltape::unwind {
namespace {

enum class Verdict : uint8_t { kRight, kWrong, kMissing };

// Rules are compared by what they give for a made-up thread, whose every word points to another of its own.
class Judge {
 public:
  Judge() : words_(kSize / 8), block_{kBase, std::as_bytes(std::span(words_))} {
    std::mt19937_64 random(1);
    const auto pointer = [&] { return kBase + kSize / 4 + random() % (kSize / 2) / 8 * 8; };
    std::ranges::generate(words_, pointer);
    for (unsigned number = 0; number < x64::kRip; ++number) registers_.set(number, pointer());
  }

  // `depth` is how far the stack pointer lies below the frame address. A table that uses rbp does not say.
  [[nodiscard]] Verdict compare(const Rule& table, const Rule& guess, uint64_t pc,
                                std::optional<int64_t> depth) const {
    Registers registers = registers_;
    registers.set(x64::kRip, pc);
    const bool same_base = table.frame_address[0].register_number == guess.frame_address[0].register_number;
    if (!same_base && table.frame_address[0].register_number != x64::kRsp) {
      if (!depth) return Verdict::kMissing;
      registers.set(x64::kRsp, value(table.frame_address, registers, {}).value_or(0) - *depth);
    }
    const std::optional<uint64_t> frame_address = value(table.frame_address, registers, {});
    if (value(guess.frame_address, registers, {}) != frame_address) return Verdict::kWrong;
    if (value(guess.return_address, registers, frame_address) !=
        value(table.return_address, registers, frame_address))
      return Verdict::kWrong;

    Verdict verdict = Verdict::kRight;
    for (const unsigned number : x64::kCalleeSaved) {
      const std::optional<uint64_t> guessed = value(restore_of(guess, number), registers, frame_address);
      if (!guessed) verdict = Verdict::kMissing;
      if (guessed && guessed != value(restore_of(table, number), registers, frame_address))
        return Verdict::kWrong;
    }
    return verdict;
  }

 private:
  static constexpr uint64_t kBase = 0x7f0000000000;
  static constexpr uint64_t kSize = 16 << 20;

  static Expression restore_of(const Rule& rule, unsigned number) {
    const auto found = std::ranges::find(rule.restores, number, &Rule::Restore::number);
    return found != rule.restores.end() ? found->value : register_plus(number, 0);
  }

  [[nodiscard]] std::optional<uint64_t> value(const Expression& expression, const Registers& registers,
                                              std::optional<uint64_t> frame_address) const {
    return evaluate(expression, registers, StackMemory({&block_, 1}, x64::kAbi), frame_address).value;
  }

  std::vector<uint64_t> words_;
  MemoryBlock block_;
  Registers registers_;
};

// The depth of the stack at each instruction of a function, followed from its start. Where paths disagree or
// the stack pointer moves by an unknown amount, it is not known.
std::map<uint64_t, std::optional<int64_t>> depths_in(x64::CodeMap& code, uint64_t begin, uint64_t end) {
  std::map<uint64_t, std::optional<int64_t>> depths;
  std::vector<std::pair<uint64_t, std::optional<int64_t>>> pending{{begin, 8}};
  while (!pending.empty()) {
    auto [address, depth] = pending.back();
    pending.pop_back();
    const auto [known, added] = depths.emplace(address, depth);
    if (address < begin || address >= end || (!added && (known->second == depth || !known->second))) continue;
    if (!added) known->second = depth = std::nullopt;

    const x64::Instruction instruction = code.at(address);
    Origins origins;
    x64::Emulator emulator(origins);
    emulator.run(code.bytes_at(address), 0);
    const Term moved = emulator.machine[x64::kRsp];
    depth = depth && moved.base == x64::kRsp ? std::optional(*depth - moved.offset) : std::nullopt;
    for (const x64::CodeMap::Jump& jump : code.cases_of(address)) pending.emplace_back(jump.to, depth);
    if (instruction.target && instruction.flow != x64::Flow::kCall)
      pending.emplace_back(*instruction.target, depth);
    const bool ends = instruction.flow == x64::Flow::kJump || instruction.flow == x64::Flow::kReturn ||
                      instruction.flow == x64::Flow::kStop ||
                      (instruction.flow == x64::Flow::kCall && !code.doubt_after_call(address, instruction));
    if (!ends) pending.emplace_back(address + instruction.length, depth);
  }
  return depths;
}

using Options = std::map<std::string, double>;

std::map<Verdict, size_t> count_verdicts(ElfFile& file, const Options& options) {
  static const Judge judge;
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi(dwarf_getcfi_elf(file.elf()), dwarf_cfi_end);
  std::vector<uint64_t> functions = eh_frame_functions(file);
  const ElfFile::Range extent = file.code_extent();
  functions.push_back(extent.begin + extent.size);
  x64::CodeMap code(file, extent);
  const bool interrupted = options.contains("--every");

  std::map<Verdict, size_t> counts;
  size_t instructions = 0;
  for (size_t index = 0; index + 1 < functions.size(); ++index) {
    const uint64_t begin = functions[index], end = functions[index + 1];
    std::map<uint64_t, std::optional<int64_t>> depths;
    for (uint64_t address = begin; address < end; address += code.at(address).length) {
      const x64::Instruction instruction = code.at(address);
      const bool wanted = interrupted
                              ? instruction.flow != x64::Flow::kNop && plt_at(file, address) == nullptr &&
                                    ++instructions % static_cast<size_t>(options.at("--every")) == 0
                              : instruction.flow == x64::Flow::kCall;
      std::optional<Rule> table =
          wanted ? cfi_rule(cfi.get(), address, x64::kAbi, Method::kEhFrame) : std::nullopt;
      if (!table || table->outermost || table->signal) continue;

      const uint64_t pc = interrupted ? address : address + instruction.length;
      std::optional<Rule> guess = x64::walk_instructions(code, pc, interrupted);
      // Around its push and its pop a register has its value in two places, so the two may name different
      // ones.
      if (guess && interrupted) guess->restores = table->restores;
      if (depths.empty() && table->frame_address[0].register_number != x64::kRsp)
        depths = depths_in(code, begin, end);
      const auto depth = depths.find(address);
      const Verdict verdict =
          guess ? judge.compare(*table, *guess, pc, depth != depths.end() ? depth->second : std::nullopt)
                : Verdict::kMissing;
      ++counts[verdict];
      if (verdict == Verdict::kRight || !options.contains("--list")) continue;
      const auto text = [](const Rule& rule) {
        const auto term = [](const Expression& expression) {
          if (expression.empty()) return std::string("?");
          const std::string base =
              expression[0].code == DW_OP_bregx ? fmt::format("r{}", expression[0].register_number) : "cfa";
          return fmt::format("{}{}{:+}", expression.size() > 1 ? "*" : "", base,
                             static_cast<int64_t>(expression[0].operand));
        };
        std::string all = term(rule.frame_address);
        for (const Rule::Restore& restore : rule.restores)
          all += fmt::format(" r{}={}", restore.number, term(restore.value));
        return all;
      };
      fmt::print("{} at {:x} in {:x}: table {}, walker {}\n",
                 verdict == Verdict::kWrong ? "wrong" : "missing", address, begin, text(*table),
                 guess ? text(*guess) : "none");
    }
  }
  return counts;
}

bool check(const std::string& path, Options options) {
  int error = 0;
  const std::unique_ptr<ElfFile> file = ElfFile::open(path, error);
  std::map<Verdict, size_t> counts;
  if (file && file->processor() == Processor::kX86_64) counts = count_verdicts(*file, options);
  const size_t sites = counts[Verdict::kRight] + counts[Verdict::kWrong] + counts[Verdict::kMissing];
  if (sites == 0) {
    fmt::print("{}: no x86-64 code with .eh_frame\n", path);
    return false;
  }
  const auto share = [&](Verdict verdict) { return 100.0 * counts[verdict] / sites; };
  fmt::print("{}: {} sites, {:.2f}% right, {:.2f}% wrong, {:.2f}% missing\n", path, sites,
             share(Verdict::kRight), share(Verdict::kWrong), share(Verdict::kMissing));
  options.emplace("--wrong", 101);
  return share(Verdict::kRight) >= options["--right"] && share(Verdict::kWrong) < options["--wrong"];
}

}  // namespace
}  // namespace calltape::unwind

int main(int count, char** arguments) {
  calltape::unwind::Options options;
  bool passed = true;
  for (const std::string argument : std::span(arguments + 1, count - 1)) {
    const size_t equals = argument.find('=');
    if (argument.starts_with("--")) {
      options[argument.substr(0, equals)] =
          equals == std::string::npos ? 1 : std::stod(argument.substr(equals + 1));
    } else {
      passed = calltape::unwind::check(argument, options) && passed;
    }
  }
  return passed ? 0 : 1;
}
