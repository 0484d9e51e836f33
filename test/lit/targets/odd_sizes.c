// Sizes that are no multiple of a word or a chunk, and data at odd addresses up to the very end of a page.
// sparc64 and the sanitized runtime trap a misaligned access.
//
// REQUIRES: optimized
// RUN: %calltape cc --values take %plain_cc %s -o %t
// DEFINE: %{check} = %calltape replay --json %t.tape > %t.json && %python %S/Inputs/odd_sizes.py < %t.json
// RUN: %alone CALLTAPE_RING=196613 %t && %{check}
// RUN: %calltape record --backlog 70001 -o %t.tape -- %run %t && %{check}
// RUN: %calltape record --ring 300007 --backlog 131073 -o %t.tape -- %run %t && %{check}

#include <calltape/calltape.h>
#include <string.h>
#include <sys/mman.h>

enum { kLargestPage = 1 << 16 };

static void work(void) {}
static void take(const char* text) {}

int main(void) {
  char* pages = mmap(NULL, 2 * kLargestPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* end = pages + kLargestPage;
  if (pages == MAP_FAILED || mprotect(end, kLargestPage, PROT_NONE) != 0) return 1;
  memset(pages, 'x', kLargestPage - 1);
  for (int i = 0; i < 30011; ++i) work();
  for (int length = 0; length < 64; ++length) {
    take(end - 1 - length);
    calltape_mark(end - 1 - length);
  }
}
