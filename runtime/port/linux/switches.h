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

// A function that is on is about to end by a tail call, and only its callee's return will tell when. Callees
// in other modules and behind pointers are not known until then.
void switch_tail_callee_on(uint32_t tail_site, std::string_view name);
void switch_tail_target_on(uint32_t enter_site);

void complain_of_unmatched_patterns();

}  // namespace calltape::runtime
