// ASan drops this check in a function with inline assembly, so hooks go in only after it has run.
//
// RUN: %cc -fsanitize=address %s -o %t
// RUN: env ASAN_OPTIONS=detect_stack_use_after_return=1 not %calltape record -o %t.tape -- %t 2>&1 | FileCheck %s
// CHECK: stack-use-after-return

static int* volatile dangling;

static void leak_local(void) {
  int local = 1;
  dangling = &local;
}

int main(void) {
  leak_local();
  return *dangling;
}
