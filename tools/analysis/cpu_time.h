// What the views that use samples share: their sums, and what must be said of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// Of the samples that passed the filters.
struct CpuTotals {
  uint64_t samples = 0;  // These two leave out those in hooks.
  int64_t cpu_ns = 0;
  int64_t hooks_ns = 0;

  // Returns whether the sample counts for its functions.
  bool add(const CpuSample& sample) {
    (sample.in_hooks ? hooks_ns : cpu_ns) += sample.cpu_ns;
    samples += sample.in_hooks ? 0 : 1;
    return !sample.in_hooks;
  }
};

// Why the samples would give a false picture of where the time went, as a phrase. Empty if they would not.
std::string why_samples_mislead(const Sampling& sampling, const CpuTotals& totals);

// Sentences on samples that were lost.
std::vector<std::string> sampling_problems(const Sampling& sampling);
// A sentence if the rate was lowered for some of these samples, else nothing.
std::string rate_note(const Sampling& sampling, const CpuTotals& totals);
// A sentence if much of the CPU time has no samples, else nothing.
std::string coverage_note(const Sampling& sampling);

// Throws std::runtime_error, with advice, if the tape has no samples. `option` is what needs them.
void require_samples(const Sampling& sampling, std::string_view option);

}  // namespace calltape
