// For firmware that has no CALLTAPE_RINGS of its own.
#include "recorder.h"

#pragma weak calltape_setup
CALLTAPE_RINGS(1, 4096, 8);
