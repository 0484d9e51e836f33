// Where a stack cannot be unwound, the calls that the trace shows to be open stand in, and the view says why.
//
// REQUIRES: once
// RUN: rm -rf %t.dir && mkdir -p %t.dir/kept && cd %t.dir
// RUN: %cc -g %s -o program -Wl,--build-id
// RUN: not --crash env CALLTAPE_OUTPUT=crash.tape ./program
//
// RUN: mv program kept && %frames crash.tape | FileCheck %s --check-prefixes=CHECK,MISSING
// RUN: %frames crash.tape | FileCheck %s --check-prefix=ONCE
// RUN: %cc -g %s -o program -Wl,--build-id -DOTHER_BUILD
// RUN: %frames crash.tape | FileCheck %s --check-prefixes=CHECK,OTHER
// RUN: %calltape stack crash.tape 2>&1 >/dev/null | FileCheck %s --check-prefix=WARNING
// RUN: %frames crash.tape --binaries kept | FileCheck %s --check-prefixes=CHECK,FOUND
// RUN: not %calltape stack crash.tape --binaries nowhere 2>&1 | FileCheck %s --check-prefix=NO-FOLDER
//
// RUN: not %record kept/program kill && %frames %t.tape | FileCheck %s --check-prefixes=CHECK,KILLED
// RUN: not --crash %alone kept/program on a fiber && %frames %t.tape | FileCheck %s --check-prefix=CUT
//
// RUN: not --crash %alone ./program in itself && rm program && %frames %t.tape | FileCheck %s --check-prefix=ITSELF
//
// RUN: strip kept/program && %frames crash.tape --binaries kept | FileCheck %s --check-prefixes=CHECK,STRIPPED
//
// KILLED:        raise trace untraced may_not_have_begun
// CHECK:         {{^}}inner {{[a-z_]+}} traced fallback.c:
// CHECK-NEXT:    outer {{[a-z_]+}} traced fallback.c:
// CHECK-NEXT:    main {{[a-z_]+}} traced fallback.c:
// MISSING:       incomplete: {{.*}}program
// MISSING-NEXT:  problem: {{.*}}program
// OTHER:         problem: {{.*}}/program{{.*}}build id
// WARNING:       calltape: {{.*}}/program{{.*}}build id
// FOUND-NEXT:    libc
// FOUND-NEXT:    _start
// FOUND-NEXT:    {{^}}complete
// FOUND-NOT:     problem
// NO-FOLDER:     --binaries: nowhere is no folder
// KILLED-NEXT:   incomplete: no registers were saved{{$}}
// STRIPPED-SAME: line_is_start
// STRIPPED-NEXT: libc
// STRIPPED:      {{^}}complete
//
// ONCE:      crashed
// ONCE-NEXT: libc
// ONCE-NEXT: {{^}}inner trace traced
//
// ITSELF:      crashed
// ITSELF-NEXT: inner trace traced fallback.c:{{[0-9]+}} line_is_start
// ITSELF-NEXT: outer
//
// CUT:      inner eh_frame traced
// CUT:      big_frame {{.*}} traced
// CUT-NEXT: fiber trace traced
// CUT-NEXT: incomplete: the rest of the stack was not copied

#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

static volatile int sink;
static int fatal_signal = SIGSEGV;

static volatile int* volatile pointer = &fatal_signal;

static void inner(void) { sink = raise(*pointer); }

static void outer(void) {
  inner();
#ifdef OTHER_BUILD
  ++sink;
#endif
  ++sink;
}

static void big_frame(void) {
  volatile unsigned char room[200000];
  room[0] = 1;
  outer();
  sink = room[0];
}

static void fiber(void) {
  big_frame();
  ++sink;
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc == 2) fatal_signal = SIGKILL;
  if (argc == 3) pointer = NULL;
  if (argc == 4) {
    static ucontext_t context;
    static char stack[1 << 20];
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&context, fiber, 0);
    setcontext(&context);
  }
  outer();
  return 0;
}
