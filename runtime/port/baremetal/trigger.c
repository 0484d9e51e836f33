// Belongs in the link only if some function is a trigger, since recording then starts off.
#include "recorder.h"

// The enter event of such a function.
HOOK void __calltape_trigger(uintptr_t site, uintptr_t frame) {
  if (peek(&header()->switches) == 0) calltape_start();
  __calltape_event(site, frame);
}
