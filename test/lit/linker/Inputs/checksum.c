#include "store.h"

unsigned checksum(const char* text) { return (unsigned)text[0]; }
