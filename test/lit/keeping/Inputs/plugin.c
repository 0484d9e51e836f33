#include <unistd.h>

int slow_in_library(void) { return usleep(20000) + 1; }
