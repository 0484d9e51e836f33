// Skipping a short function makes its calls cheaper than tracing it would. One that may run long keeps its
// stamps.
// RUN: %calltape cc --skip 'skipped_*' %compiler -O2 -S %s -o - | grep -v _framed | FileCheck %s
// RUN: %calltape cc --skip 'skipped_*' %plain_cc %s -o %t && %trace %t | FileCheck %s --check-prefix=TRACE
// RUN: %calltape cc --skip-short 'skipped_*' %compiler -O2 -S %s -o - | not grep __calltape_stamped
// REQUIRES: optimized
#define SKIPPED __attribute__((noinline)) static

volatile int sink;

void traced(void) { ++sink; }
SKIPPED void skipped_leaf(void) { ++sink; }
SKIPPED void skipped_wrapper(void) { traced(), skipped_leaf(), ++sink; }
SKIPPED void skipped_loop(void) {
  while (sink < 1000) ++sink;
}

// CHECK-LABEL: {{^}}calls_leaf:
// CHECK:       __calltape_event
// CHECK-NOT:   __calltape_
// CHECK:       __calltape_exit
void calls_leaf(void) { skipped_leaf(), ++sink; }

// CHECK-LABEL: {{^}}calls_wrapper:
// CHECK-COUNT-2: __calltape_event
// CHECK-NOT:   __calltape_
// CHECK:       __calltape_exit
// TRACE: edge calls_wrapper -> traced 1{{$}}
void calls_wrapper(void) { skipped_wrapper(), ++sink; }

// CHECK-LABEL: {{^}}calls_loop:
// CHECK:       __calltape_out
// CHECK:       __calltape_stamped
void calls_loop(void) { skipped_loop(), ++sink; }

int main(void) {
  calls_leaf();
  calls_wrapper();
  calls_loop();
}
