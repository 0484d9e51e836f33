// The body of a parallel region is traced under a name of its own.
//
// RUN: %cc -fopenmp=libomp -S %s -o - | FileCheck %s

void work(int index);

void spread(void) {
#pragma omp parallel for
  for (int i = 0; i < 100; ++i) work(i);
}

// CHECK-LABEL: spread:
// CHECK:       .ascii "spread"
// CHECK-LABEL: {{^(spread)?}}.omp_outlined{{\.?}}:
// CHECK:       callq __calltape_event
// CHECK:       .ascii "{{(spread)?}}.omp_outlined{{\.?}}"
