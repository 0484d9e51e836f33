// A callback under qsort under a library without unwind tables crashes, long after the ring has wrapped. The
// stack has the frames of all three, with lines and arguments, whichever way the program was recorded.
//
// UNSUPPORTED: hppa, sparc64
// RUN: rm -rf %t.dir && mkdir %t.dir
// RUN: %plain_cc -O2 -fno-lto %if aarch64 %{%} %else %{-fomit-frame-pointer%} \
// RUN:   -fno-asynchronous-unwind-tables -fno-unwind-tables -shared -fPIC %S/Inputs/vendor.c -o %t.dir/libvendor.so
// RUN: %calltape cc --values sort_all %compiler %opt -g %s -o %t -L%t.dir -lvendor -Wl,-rpath,%t.dir
// RUN: not --crash env CALLTAPE_OUTPUT=%t.tape CALLTAPE_RING=128K %run %t
// RUN: %frames %t.tape | %exactly %s -DGUESS=%if aarch64 %{frame_pointer%} %else %{instructions%}
// RUN: not %calltape record --crash-stacks -o %t.tape -- %run %t
// RUN: %frames %t.tape | %exactly %s -DGUESS=%if aarch64 %{frame_pointer%} %else %{instructions%}
// RUN: %calltape stack %t.tape | FileCheck %s --check-prefix=TEXT
// RUN: %calltape report %t.tape | FileCheck %s --check-prefix=REPORT
//
// TEXT:      {{.*}} died of SIGSEGV
// TEXT:      thread {{[0-9]+}} "sorter", which got the signal for address 0x10
// TEXT-NEXT: #0 compare through_untraced.c:{{[0-9]+}} registers, traced
// TEXT:      qsort{{.*}} libc.so.6
// TEXT:      vendor_sort libvendor.so {{[a-z_]+$}}
// TEXT:      sort_all(count=3) through_untraced.c:
// TEXT:      last calls:
// TEXT:      step x100,000
// TEXT-NEXT: open sort_all(count=3)
// TEXT-NEXT: open vendor_sort (untraced)
// TEXT-NEXT: open compare
//
// REPORT: `calltape stack` shows

#include <calltape/calltape.h>

int vendor_sort(int* items, int count, int (*compare)(const void*, const void*));

static int* volatile nowhere = (int*)16;
static volatile int sink;

static void step(void) { ++sink; }

// CHECK: thread sorter crashed
static int compare(const void* left, const void* right) {
  // CHECK-NEXT: compare registers traced through_untraced.c:[[@LINE+1]]
  sink = *nowhere;
  return *(const int*)left - *(const int*)right;
}

// CHECK-NEXT: libc
// CHECK-NEXT: vendor_inner {{eh_frame|exidx}} untraced
// CHECK-NEXT: vendor_sort [[GUESS]] untraced

int sort_all(int count) {
  int items[] = {3, 1, 2};
  // CHECK-NEXT: sort_all(count=3) [[GUESS]] traced through_untraced.c:[[@LINE+1]]
  sink = vendor_sort(items, count, compare);
  return items[0];
}

int main(void) {
  calltape_thread_name("sorter");
  for (int i = 0; i < 100000; ++i) step();
  // CHECK-NEXT: main {{eh_frame|debug_frame}} traced through_untraced.c:[[@LINE+1]]
  return sort_all(3);
}

// CHECK-NEXT: libc
// CHECK-NEXT: _start {{.*}}
// CHECK-NEXT: complete
