// The upper halves of vector registers survive a hook's slowest path.
//
// REQUIRES: avx
// RUN: %cc -mavx %s -o %t && %trace %t | FileCheck %s

#include <immintrin.h>
#include <stdio.h>

__m256d add(__m256d left, __m256d right) { return _mm256_add_pd(left, right); }

int main(void) {
  __m256d sum = _mm256_setzero_pd();
  for (int i = 0; i < 500000; ++i) sum = add(sum, _mm256_setr_pd(1, 2, 3, 4));
  printf("sum %.0f %.0f %.0f %.0f\n", sum[0], sum[1], sum[2], sum[3]);
  return 0;
}

// CHECK: sum 500000 1000000 1500000 2000000
// CHECK: calls add 500000
