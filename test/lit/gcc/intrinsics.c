// An ordinary function that hands its parameter to an instruction's immediate is left to the optimiser.
//
// RUN: %cc %s -o %t && %trace %t | FileCheck %s
// RUN: readelf -p calltape_notes %t | FileCheck %s --check-prefix=NOTES --implicit-check-not=kept_

#include <emmintrin.h>
#include <stdio.h>

// NOTES-DAG: left_shuffle
static __m128i left_shuffle(__m128i value, int order) { return _mm_shuffle_epi32(value, order); }

// NOTES-DAG: left_prefetch
static void left_prefetch(const void* address, int locality) { __builtin_prefetch(address, 0, locality); }

// NOTES-DAG: left_forward
__attribute__((always_inline)) static int left_forward(const char* format, ...) {
  return printf(format, __builtin_va_arg_pack());
}

// These instructions take a register.
static __m128i kept_shift(__m128i value, int bits) { return _mm_slli_epi32(value, bits); }
static __m128i kept_insert(__m128i value, int word) { return _mm_insert_epi16(value, word, 6); }

int main(int argc, char** argv) {
  left_prefetch(argv, 3);
  const __m128i value = left_shuffle(kept_shift(kept_insert(_mm_setzero_si128(), argc), 2), 3);
  left_forward("result %d\n", _mm_cvtsi128_si32(value));
  return 0;
}

// CHECK: result 4
// CHECK: calls kept_insert 1
// CHECK: calls kept_shift 1
