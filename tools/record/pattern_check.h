// Finds the patterns on the command line of `record` that match no function of any process.
#pragma once

#include <string>
#include <vector>

#include "proto/calltape.pb.h"
#include "tools/calls/call_stream.h"
#include "tools/record/record.h"

namespace calltape {

class PatternCheck {
 public:
  explicit PatternCheck(const RecordOptions& options);

  // Takes it as the runtime sent it.
  void add_image(const proto::Image& image);
  void tell_unmatched() const;

 private:
  const RecordOptions& options_;
  std::vector<const SlowRule*> unmatched_slow_;
  runtime::SwitchRules::Set matched_switches_ = 0;
  std::vector<Function> functions_;  // To suggest, for as long as a pattern is unmatched.
};

}  // namespace calltape
