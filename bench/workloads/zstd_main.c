// Compresses and expands generated log text at three levels, and prints the sizes. Usage: PROGRAM ROUNDS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define TEXT_BYTES (1 << 20)

static char text[TEXT_BYTES], copy[TEXT_BYTES], packed[ZSTD_COMPRESSBOUND(TEXT_BYTES)];

static void write_log(void) {
  static const char* const paths[] = {"/", "/login", "/api/orders", "/api/orders/search", "/static/app.js"};
  unsigned state = 1;
  for (size_t at = 0; at + 100 < TEXT_BYTES;) {
    state = state * 1664525 + 1013904223;
    at += sprintf(text + at, "10.0.%u.%u GET %s?id=%u %u\n", state >> 30, (state >> 12) & 255,
                  paths[(state >> 20) % 5], (state >> 8) % 5000, state % 17 == 0 ? 404 : 200);
  }
}

int main(int argc, char** argv) {
  static const int levels[] = {1, 3, 7};
  write_log();
  for (int round = argc == 2 ? atoi(argv[1]) : 0; round > 0; --round) {
    for (int index = 0; index < 3; ++index) {
      const size_t size = ZSTD_compress(packed, sizeof packed, text, sizeof text, levels[index]);
      if (ZSTD_decompress(copy, sizeof copy, packed, size) != sizeof copy) return 1;
      if (memcmp(text, copy, sizeof text) != 0) return 1;
      printf("%zu\n", size);
    }
  }
  return 0;
}
