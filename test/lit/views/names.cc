// Names are short but distinct, and strings from the program stay text.
// REQUIRES: once
// RUN: %cxx %s -pthread -o %t
// RUN: %calltape record -o %t.tape -- %t "$(printf 'bad\377"')"

// RUN: %calltape report --sort name %t.tape | FileCheck %s
// CHECK:      geometry::area names.cc
// CHECK-NEXT: geometry::scale(double) names.cc
// CHECK-NEXT: geometry::scale(int) names.cc

// RUN: %calltape report --full-names --function geometry::area %t.tape | FileCheck %s --check-prefix=FULL
// FULL: geometry::area(int, int)

// RUN: %calltape report --by-thread --thread 'evil*' %t.tape | FileCheck %s --check-prefix=THREAD
// THREAD-NOT: main
// THREAD:     thread {{[0-9]+}} "evil\x1b[2J\xff": 2 calls of 2 functions

// RUN: %calltape info --json %t.tape | %python %S/Inputs/query.py \
// RUN:   'threads[1]["thread_name"], processes[0]["command"][1]' | FileCheck %s --check-prefix=JSON
// RUN: %calltape replay --json %t.tape | %python %S/Inputs/query.py \
// RUN:   'threads[1]["thread_name"], processes[0]["command"][1]' | FileCheck %s --check-prefix=JSON
// JSON: ('evil\x1b[2J\\xff', 'bad\\xff"')
#include <pthread.h>

volatile double sink;

namespace geometry {
void scale(int factor) { sink = factor; }
void scale(double factor) { sink = factor; }
void area(int width, int height) { sink = width * height; }
}  // namespace geometry

void* worker(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "evil\033[2J\xff");
  geometry::area(2, 3);
  return nullptr;
}

int main() {
  geometry::scale(1);
  geometry::scale(1.0);
  pthread_t thread;
  pthread_create(&thread, nullptr, worker, nullptr);
  pthread_join(thread, nullptr);
}
