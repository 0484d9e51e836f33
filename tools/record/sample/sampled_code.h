// Turns the registers and stack copy of a sample into a list of functions, while their files are still there.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "tools/record/sample/activity.h"
#include "tools/record/sample/perf_rings.h"
#include "tools/unwind/unwind.h"

namespace calltape {

class SampledCode {
 public:
  SampledCode();
  ~SampledCode();

  [[nodiscard]] unwind::AddressSpace empty_space() { return {binaries_, kOwnProcessor}; }
  // Returns whether the file was built with `calltape cc`.
  bool map(unwind::AddressSpace& space, unwind::Mapping mapping);

  ThreadActivity::Sample read_sample(const unwind::AddressSpace& space, const PerfRecord& record);

  // The functions that samples have met since the last call.
  std::vector<proto::SampledCode> take_new() { return std::exchange(new_code_, {}); }

 private:
  struct TracedFile;
  struct Instruction {
    uint32_t code = 0;
    bool traced = false;
    bool in_runtime = false;
    bool starts_threads = false;  // It may be part of the C library's code around `main` or a thread.
  };

  [[nodiscard]] const TracedFile* traced_file(const unwind::Binary* binary) const;
  [[nodiscard]] bool follows_hook(const unwind::AddressSpace& space, uint64_t address) const;
  Instruction instruction_at(const unwind::AddressSpace& space, uint64_t address);
  uint32_t id_of(uint64_t function, std::string_view name, std::string_view object, uint64_t address);

  unwind::Binaries binaries_;
  absl::flat_hash_map<const unwind::Binary*, std::unique_ptr<TracedFile>> files_;  // Null if not traced.
  absl::flat_hash_map<std::pair<const unwind::Binary*, uint64_t>, Instruction> instructions_;
  absl::flat_hash_map<std::tuple<uint64_t, std::string, std::string, uint64_t>, uint32_t> ids_;
  std::vector<proto::SampledCode> new_code_;
};

}  // namespace calltape
