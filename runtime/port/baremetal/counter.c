// The one function that may have its argument in the floating-point unit.
#define TAKES_A_DOUBLE
#include "recorder.h"

CALLTAPE_SKIP void calltape_counter(const char* name, double value) {
  const union {
    double value;
    uint64_t bits;
  } number = {value};
  calltape_put_counter(name, number.bits);
}
