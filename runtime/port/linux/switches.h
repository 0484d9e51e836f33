// The process's own way to its switches: the environment, the C API and triggers. switcher.h has the method.
#pragma once

#include "runtime/port/linux/switcher.h"

namespace calltape::runtime {

extern constinit Switches switches;

// Holds the process's mutex, and keeps the tool from switching. Needs an Inside.
class SwitchLock {
 public:
  SwitchLock();
  ~SwitchLock() { process.switching = 0; }
  SwitchLock(const SwitchLock&) = delete;
  SwitchLock& operator=(const SwitchLock&) = delete;

 private:
  Locked locked_{process.mutex};
};

// These need a SwitchLock.
void read_switch_settings(bool on);
bool arrange_new_module(LoadedModule& loaded);  // Fails for lack of memory.
void finish_parents_switch();

// Returns an error number, or 0.
int switch_on();
void switch_off();

void complain_of_unmatched_patterns();

}  // namespace calltape::runtime
