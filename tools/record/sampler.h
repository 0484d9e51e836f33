// Samples the program from outside, and notes when its threads get and lose a processor.
#pragma once

#include <cstdint>
#include <memory>

#include "tools/record/activity.h"

namespace calltape {

class Sampler {
 public:
  // Must come before the program is started. Returns null if the kernel refuses, and tells the user why.
  static std::unique_ptr<Sampler> open(uint32_t rate);
  virtual ~Sampler() = default;

  // Starts its threads, which must come after.
  virtual void start() = 0;

  // What those have made ready, a few times a second. Never waits for them.
  virtual std::vector<SamplingNews> take_ready() = 0;
  // All up to now.
  virtual std::vector<SamplingNews> take_all() = 0;
};

}  // namespace calltape
