// `calltape on` and `calltape off`: switches a live process from outside, without stopping it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/port/linux/switch_rules.h"

namespace calltape {

struct SwitchRequest {
  enum class Action : uint8_t {
    kOn,       // With these rules instead of the present ones. With a start rule, recording waits for it.
    kOff,      // Everything, and no trigger starts it again.
    kAddRules  // Recording stays as it is.
  };
  struct Rule {
    runtime::SwitchRules::Kind kind;
    std::string pattern;
  };

  Action action = Action::kOn;
  std::vector<Rule> rules;
};

struct SwitchOutcome {
  bool on = false;
  bool waiting = false;  // For a start trigger.
  bool patched = true;   // Otherwise some hooks that are off still cost time.
  uint64_t functions = 0;
  uint64_t functions_on = 0;  // While recording is on.
};

// Throws std::runtime_error, with a message for the user. A pattern that is wrong or matches no function
// changes nothing.
SwitchOutcome switch_process(pid_t pid, const SwitchRequest& request);

}  // namespace calltape
