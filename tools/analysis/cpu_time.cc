#include "tools/analysis/cpu_time.h"

#include <fmt/core.h>

#include <stdexcept>

#include "tools/text/quantities.h"

namespace calltape {
namespace {

// With these, a share of a tenth is known to a third of itself.
constexpr uint64_t kEnoughSamples = 100;
// Each thread's last period has no sample, so a few missing ones mean nothing.
constexpr int64_t kFewPeriods = 20;

double covered_share(const Sampling& sampling) {
  if (sampling.on_cpu_ns - sampling.sampled_ns < kFewPeriods * sampling.period_ns) return 1;
  return static_cast<double>(sampling.sampled_ns) / static_cast<double>(sampling.on_cpu_ns);
}

}  // namespace

std::string why_samples_mislead(const Sampling& sampling, const CpuTotals& totals) {
  if (totals.samples < kEnoughSamples) return fmt::format("there are too few samples ({})", totals.samples);
  if (sampling.incomplete) return "only some of the run has samples";
  if (const double share = covered_share(sampling); share < 0.5)
    return fmt::format("samples cover only {:.0f}% of the CPU time", 100 * share);
  return {};
}

std::vector<std::string> sampling_problems(const Sampling& sampling) {
  std::vector<std::string> sentences;
  if (sampling.lost != 0) {
    sentences.push_back(fmt::format(
        "{} CPU samples are lost: the recorder fell behind. CPU times are too low.", sampling.lost));
  }
  if (sampling.incomplete) {
    sentences.emplace_back(
        "Only some of the calls have CPU samples: a tape was recorded without them, or dropped its oldest to "
        "bound memory.");
  }
  return sentences;
}

std::string rate_note(const Sampling& sampling, const CpuTotals& totals) {
  if (totals.cpu_ns <= static_cast<int64_t>(totals.samples) * sampling.period_ns) return {};
  return "Samples were rarer while context switches were frequent. `record --sample-rate N` keeps one rate.";
}

std::string coverage_note(const Sampling& sampling) {
  const double share = covered_share(sampling);
  if (share > 0.9 || sampling.lost != 0) return {};
  return fmt::format(
      "Samples cover {:.0f}% of the {} that the program ran. They miss {}each thread's last {} on a "
      "processor, which a higher `record --sample-rate` shortens.",
      100 * share, format_duration(sampling.on_cpu_ns),
      sampling.sees_kernel ? "" : "time in the kernel, unless kernel.perf_event_paranoid is 1 or less, and ",
      format_duration(sampling.period_ns));
}

void require_samples(const Sampling& sampling, std::string_view option) {
  if (sampling.has_samples) return;
  throw std::runtime_error(
      fmt::format("{} needs CPU samples, and {}", option,
                  sampling.period_ns != 0
                      ? "the tape has none: what it holds ran too briefly for the --sample-rate"
                      : "the tape was made without: `calltape record` takes them, if the kernel allows"));
}

}  // namespace calltape
