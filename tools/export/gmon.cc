// gmon.out for GNU gprof, which knows functions only by their addresses: the link-time ones of one binary, or
// those in a table of symbols that we write too.
#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>

#include "runtime/port/linux/elf_symbols.h"
#include "tools/export/encoding.h"
#include "tools/export/formats.h"
#include "tools/export/profiles.h"
#include "tools/text/quantities.h"
#include "tools/text/short_text.h"

namespace calltape {
namespace {

constexpr uint8_t kHistogramTag = 0;
constexpr uint8_t kArcTag = 1;
constexpr uint64_t kBinBytes = 2;
constexpr const char* kAdvice = "Export with `--symbols FILE` and run `gprof -S FILE` to see every function.";

// gprof takes the byte order and the size of an address from the binary.
class Format {
 public:
  explicit Format(runtime::Processor processor) : processor_(processor) {}

  template <typename... Numbers>
  [[nodiscard]] std::string numbers(Numbers... numbers) const {
    return little_endian((processor_.big_endian ? runtime::byte_swapped(numbers) : numbers)...);
  }
  [[nodiscard]] std::string addresses(uint64_t first, uint64_t second) const {
    return is_wide() ? numbers(first, second)
                     : numbers(static_cast<uint32_t>(first), static_cast<uint32_t>(second));
  }
  [[nodiscard]] bool is_wide() const { return processor_.pointer_bytes == sizeof(uint64_t); }

 private:
  runtime::Processor processor_;
};

// With our own symbols, gprof is given any one of the executables.
Format format_for_own_symbols(const Catalog& catalog) {
  const auto executable = std::ranges::max_element(catalog.modules, {}, &Module::executable);
  return Format(executable != catalog.modules.end() ? executable->processor : runtime::Processor());
}

// What gprof can name.
struct Symbols {
  std::vector<uint64_t> addresses;  // By function. 0 if gprof cannot show it.
  uint64_t entry = 0;               // Stands for callers that are not known, unless it is 0.
};

// gprof passes over local symbols such as `parse.isra.0`, and would give their calls to the function before.
bool gprof_reads(std::string_view symbol) { return symbol.find_first_of(".$") == std::string_view::npos; }

// They lie beyond all binaries, so that gprof shows no false names if it is not given their table.
Symbols own_symbols(const Catalog& catalog) {
  constexpr uint64_t kSpacing = 4;
  Symbols symbols{.addresses = {},
                  .entry = format_for_own_symbols(catalog).is_wide() ? uint64_t{1} << 40U : 0x7000'0000};
  for (uint64_t id = 0; id < catalog.functions.size(); ++id)
    symbols.addresses.push_back(symbols.entry + (id + 1) * kSpacing);
  return symbols;
}

Symbols symbols_of(const ExportJob& job, uint32_t module) {
  Symbols symbols;
  std::vector<runtime::SymbolQuery> queries;
  for (const Function& function : job.catalog.functions) {
    symbols.addresses.push_back(function.module == module ? function.address : 0);
    if (symbols.addresses.back() != 0) queries.push_back({function.address});
  }
  const std::string& path = job.catalog.modules[module].path;
  std::array<char, 4096> start{};
  if (std::error_code error; std::filesystem::is_regular_file(path, error))
    std::ifstream(path).read(start.data(), sizeof start);
  const runtime::ElfSymbols elf(path.c_str(), runtime::fingerprint_of(start.data()));
  elf.name(queries, std::nullopt);
  const auto has_name = [&](uint64_t address) {
    return address == 0 || !runtime::name_at(queries, address).empty();
  };
  if (!std::ranges::all_of(symbols.addresses, has_name)) {
    job.warn(fmt::format(
        "{} is missing, stripped or rebuilt, and gprof needs the binary that was recorded. Without it, gprof "
        "drops calls that have no known caller and misnames a compiler's clones. {}",
        path, kAdvice));
    return symbols;
  }
  for (uint64_t& address : symbols.addresses) {
    if (address != 0 && !gprof_reads(runtime::name_at(queries, address))) address = 0;
  }
  symbols.entry = elf.entry();
  return symbols;
}

class ModuleCalls final : public CallSink {
 public:
  explicit ModuleCalls(const Catalog& catalog) : catalog_(catalog), calls_(catalog.modules.size()) {}

  void open(const Call& call) override {
    if (const uint32_t module = catalog_.functions[call.function].module; module != kNone) ++calls_[module];
  }
  void close(const Call& /*call*/) override {}

  // The executable with the most calls or, if none has any, the library.
  [[nodiscard]] uint32_t busiest() const {
    const auto rank = [&](uint32_t id) {
      return std::pair(catalog_.modules[id].executable && calls_[id] > 0, calls_[id]);
    };
    uint32_t best = 0;
    for (uint32_t id = 1; id < calls_.size(); ++id) best = rank(id) > rank(best) ? id : best;
    return best;
  }

 private:
  const Catalog& catalog_;
  std::vector<uint64_t> calls_;
};

uint32_t choose_module(const ExportJob& job) {
  if (job.catalog.modules.empty()) {
    std::ranges::for_each(job.catalog.problems, job.warn);
    throw std::runtime_error("the tape holds no program for gprof to read");
  }
  if (job.catalog.modules.size() == 1) return 0;
  ModuleCalls calls(job.catalog);
  job.read(calls);
  return calls.busiest();
}

// A function that gprof cannot show counts as if it were inlined into the nearest one that it can.
class Sums final : public CallSink {
 public:
  Sums(const Catalog& catalog, const Symbols& symbols)
      : symbols_(symbols),
        outside_(catalog.functions.size()),
        stacks_(catalog),
        graph_(catalog),
        self_times_(outside_ + 1),
        cpu_times_(outside_ + 1),
        unshown_calls_(outside_) {}

  void open(const Call& call) override {
    std::vector<FunctionId>& stack = stacks_.select(call.thread);
    const bool shown = is_shown(call.function);
    stack.push_back(shown ? call.function : nearest(stack));
    if (shown) graph_.open(call);
  }

  void close(const Call& call) override {
    std::vector<FunctionId>& stack = stacks_.select(call.thread);
    self_times_[stack.back()].add(MeasuredTime{call.self_ns, call.estimated});
    stack.pop_back();
    if (!is_shown(call.function)) {
      unshown_calls_[call.function] += static_cast<uint64_t>(call.is_new());
    } else if (call.caller == kNone || is_shown(call.caller)) {
      graph_.close(call);
    } else {
      Call moved = call;
      moved.caller = nearest(stack);
      graph_.close(moved);
    }
  }

  [[nodiscard]] bool takes_samples() const override { return true; }
  void sample(const CpuSample& sample) override {
    if (!cpu_.add(sample)) return;
    FunctionId innermost = outside_;
    for (const CpuSample::Frame& frame : sample.frames) {
      if (is_shown(frame.function)) innermost = frame.function;
    }
    cpu_times_[innermost].add(MeasuredTime{sample.cpu_ns});
  }

  void thread_ended(ThreadId thread) override {
    stacks_.forget(thread);
    graph_.thread_ended(thread);
  }
  void waited(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t duration_ns) override {
    waits_.add(MeasuredTime{duration_ns});
  }

  // An id past the functions stands for all that is outside of those shown.
  [[nodiscard]] uint64_t address_of(FunctionId id) const {
    return id >= outside_ ? symbols_.entry : symbols_.addresses[id];
  }
  [[nodiscard]] const std::vector<TimeSum>& self_times() const { return self_times_; }
  [[nodiscard]] const std::vector<TimeSum>& cpu_times() const { return cpu_times_; }
  [[nodiscard]] const CpuTotals& cpu() const { return cpu_; }
  [[nodiscard]] const std::vector<uint64_t>& unshown_calls() const { return unshown_calls_; }
  [[nodiscard]] const TimeSum& waits() const { return waits_; }
  std::vector<Edge> finish() { return graph_.finish(); }

 private:
  [[nodiscard]] bool is_shown(FunctionId function) const { return symbols_.addresses[function] != 0; }
  [[nodiscard]] FunctionId nearest(const std::vector<FunctionId>& stack) const {
    return stack.empty() ? outside_ : stack.back();
  }

  const Symbols& symbols_;
  FunctionId outside_;
  PerThread<std::vector<FunctionId>> stacks_;
  CallGraph graph_;
  std::vector<TimeSum> self_times_;
  std::vector<TimeSum> cpu_times_;
  CpuTotals cpu_;
  std::vector<uint64_t> unshown_calls_;
  TimeSum waits_;
};

void write_bins(Output& out, const Format& format, uint64_t address, const std::vector<uint16_t>& bins,
                uint32_t rate) {
  out.write(format.numbers(kHistogramTag) + format.addresses(address, address + bins.size() * kBinBytes) +
            format.numbers(static_cast<uint32_t>(bins.size()), rate));
  out.write(std::string_view("seconds\0\0\0\0\0\0\0\0s", 16));
  for (const uint16_t bin : bins) out.write(format.numbers(bin));
}

// Each function's time goes into the bin at its start. gprof's time grows with the square of the number of
// ranges, so neighbours share one. A count that is too large for a bin repeats a range of its own.
void write_histogram(Output& out, const Format& format, const Sums& sums, const std::vector<TimeSum>& times,
                     int64_t all_ns) {
  constexpr int64_t kMostTicks = int64_t{1} << 28U;
  constexpr uint64_t kLargestGap = 4096;
  constexpr int64_t kSecond = 1'000'000'000;
  int64_t tick_ns = 1;
  while (all_ns / tick_ns > kMostTicks && tick_ns < kSecond) tick_ns *= 10;
  const auto rate = static_cast<uint32_t>(kSecond / tick_ns);

  std::map<uint64_t, int64_t> ticks;
  for (FunctionId id = 0; id < times.size(); ++id) {
    const int64_t self_ticks = std::min<int64_t>(times[id].ns / tick_ns, INT32_MAX);
    if (self_ticks > 0 && sums.address_of(id) != 0)
      ticks[sums.address_of(id) / kBinBytes * kBinBytes] += self_ticks;
  }
  // The first range is empty, and is there because gprof refuses a file without any.
  uint64_t first = 0;
  std::vector<uint16_t> bins(1);
  for (auto [address, count] : ticks) {
    if (!bins.empty() && (count > UINT16_MAX || address - first > bins.size() * kBinBytes + kLargestGap))
      write_bins(out, format, first, std::exchange(bins, {}), rate);
    if (count > UINT16_MAX) {
      for (; count > 0; count -= UINT16_MAX)
        write_bins(out, format, address, {static_cast<uint16_t>(std::min<int64_t>(count, UINT16_MAX))}, rate);
      continue;
    }
    if (bins.empty()) first = address;
    bins.resize((address - first) / kBinBytes);
    bins.push_back(count);
  }
  if (!bins.empty()) write_bins(out, format, first, bins, rate);
}

void write_arcs(Output& out, const Format& format, Sums& sums) {
  const auto write = [&](uint64_t from, uint64_t to, uint32_t count) {
    out.write(format.numbers(kArcTag) + format.addresses(from, to) + format.numbers(count));
  };
  // gprof refuses a file without arcs, and ignores this one.
  write(0, 0, 0);
  for (const Edge& edge : sums.finish()) {
    for (uint64_t left = edge.calls; left > 0;) {
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(left, UINT32_MAX));
      write(sums.address_of(edge.caller), sums.address_of(edge.callee), count);
      left -= count;
    }
  }
}

void warn_of_unshown(const ExportJob& job, uint32_t module, const std::vector<uint64_t>& calls) {
  uint64_t elsewhere = 0;
  uint64_t clones = 0;
  for (FunctionId id = 0; id < calls.size(); ++id) {
    const Function& function = job.catalog.functions[id];
    if (function.is_counted() || job.library_calls)
      (function.module == module ? clones : elsewhere) += calls[id];
  }
  if (elsewhere > 0) {
    job.warn(
        fmt::format("gprof reads one binary, here {}. The time of {} outside of it is given to the callers.",
                    job.catalog.modules[module].path, count_of(elsewhere, "call")));
  }
  if (clones > 0) {
    job.warn(fmt::format(
        "gprof ignores symbols such as f.isra.0. The time of {} to those is given to the callers.",
        count_of(clones, "call")));
  }
  if (elsewhere + clones > 0) job.warn(kAdvice);
}

}  // namespace

void write_gmon(const ExportJob& job, Output& out) {
  const uint32_t module = job.own_symbols ? kNone : choose_module(job);
  const Symbols symbols = job.own_symbols ? own_symbols(job.catalog) : symbols_of(job, module);
  Sums sums(job.catalog, symbols);
  job.read(sums);
  warn_of_unshown(job, module, sums.unshown_calls());
  const bool by_cpu = chooses_cpu(job, sums.cpu());
  const std::vector<TimeSum>& times = by_cpu ? sums.cpu_times() : sums.self_times();
  TimeSum all;
  for (const TimeSum& time : times) all.add(time);
  if (const std::string note = estimate_note_for(job, all); !note.empty()) job.warn(note);
  if (!by_cpu) warn_of_waits(job, sums.waits(), all);

  const Format format =
      job.own_symbols ? format_for_own_symbols(job.catalog) : Format(job.catalog.modules[module].processor);
  constexpr uint32_t kVersion = 1;
  out.write("gmon" + format.numbers(kVersion) + std::string(12, '\0'));
  write_histogram(out, format, sums, times, all.ns);
  write_arcs(out, format, sums);
}

void write_gmon_symbols(const ExportJob& job, Output& out) {
  // gprof reads lines of 1,024 bytes, and a name ends at a space.
  constexpr size_t kMostBytes = 900;
  const auto write = [&](uint64_t address, const std::string& name) {
    out.print("{:016x} T {}\n", address,
              short_text(absl::StrReplaceAll(name, {{" ", "\u00a0"}}), kMostBytes));
  };
  const Symbols symbols = own_symbols(job.catalog);
  write(symbols.entry, kNoCallerName);
  for (FunctionId id = 0; id < symbols.addresses.size(); ++id)
    write(symbols.addresses[id], job.names.label(id));
  // A function reaches to the next symbol.
  write(2 * symbols.entry, "(end)");
}

}  // namespace calltape
