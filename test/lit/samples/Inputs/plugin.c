#include "burn.h"

static void NAME(void) { BURN(20); }

void plugin_main(void) { NAME(); }
