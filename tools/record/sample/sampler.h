// Samples the program from outside, and notes when its threads get and lose a processor.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>

#include "tools/record/sample/activity.h"

namespace calltape {

class Sampler {
 public:
  // The process must be about to make its exec. Returns null if the kernel refuses, and tells the user why.
  static std::unique_ptr<Sampler> open(pid_t pid, uint32_t rate, bool may_slow_down);
  virtual ~Sampler() = default;

  // Starts its threads, which must come after that.
  virtual void start() = 0;

  // What those have made ready, a few times a second. Never waits for them.
  virtual std::vector<SamplingNews> take_ready() = 0;
  // All up to now.
  virtual std::vector<SamplingNews> take_all() = 0;
};

}  // namespace calltape
