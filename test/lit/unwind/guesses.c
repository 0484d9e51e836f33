// Where neither tables nor instructions help, the frame pointer does, but only if it is the frame's own.
// Anchors from the trace refute guesses, and bridge what nothing else can.
//
// REQUIRES: once
// RUN: %plain_cc -fno-omit-frame-pointer %s %capture -o %t
// RUN: %t framed | %stacks | FileCheck %s --check-prefix=FRAMED
// RUN: %t generated | %stacks | FileCheck %s --check-prefix=GENERATED
// RUN: %t frameless | %stacks | FileCheck %s --check-prefix=FRAMELESS
// RUN: %t indirectly | %stacks | FileCheck %s --check-prefix=FRAMELESS
// RUN: %t frameless | %stacks --anchors | FileCheck %s --check-prefix=BRIDGED
//
// Without symbols, only the call or an anchor shows whose frame pointer it is.
// RUN: strip %t
// RUN: %t indirectly | %stacks --anchors | FileCheck %s --check-prefix=STRIPPED
// STRIPPED:      by registers
// STRIPPED-NEXT: by eh_frame{{$}}
// STRIPPED-NEXT: gap:
// STRIPPED-NEXT: by trace, anchor 0
//
// FRAMED:      framed by eh_frame
// FRAMED-NEXT: inner by frame_pointer
// FRAMED-NEXT: outer by eh_frame
// FRAMED:      complete
//
// GENERATED:      crash by registers
// GENERATED-NEXT: ?? by eh_frame
// GENERATED-NEXT: inner by frame_pointer
// GENERATED-NEXT: outer by eh_frame
// GENERATED:      complete
//
// The frame pointer is that of `inner`, and would make `outer` the caller.
// FRAMELESS:      frameless by eh_frame
// FRAMELESS-NEXT: stops: frameless has no unwind table, and no guess at its caller holds
//
// BRIDGED:      frameless by eh_frame
// BRIDGED-NEXT: gap: frameless has no unwind table, and no guess at its caller holds
// BRIDGED-NEXT: inner by trace, anchor 0
// BRIDGED-NEXT: outer by eh_frame, anchor 1
// BRIDGED-NEXT: main by eh_frame{{$}}
// BRIDGED:      complete
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define KEEP __attribute__((noinline))

// Tells print-stacks of the current frame, as the trace would.
#define ANCHOR()                                                                           \
  do {                                                                                     \
    unsigned long code;                                                                    \
    __asm__ volatile("leaq 0(%%rip), %0" : "=r"(code) : : "memory");                       \
    printf("anchor %lx 10\n%016lx", (unsigned long)__builtin_frame_address(0) + 16, code); \
    fflush(stdout);                                                                        \
  } while (0)

typedef void Callback(void);
typedef void Caller(Callback*);

static int* volatile nowhere;
static volatile int count;

KEEP void crash(void) { *nowhere = 1; }

// No known jump leads to their calls, and nothing follows them.
Caller framed, frameless;
__asm__(
    ".text\n"
    ".type framed, @function\n"
    "framed: pushq %rbp; movq %rsp, %rbp; leaq 1f(%rip), %rax; jmp *%rax; 1: call *%rdi; ud2\n"
    ".type frameless, @function\n"
    "frameless: subq $24, %rsp; leaq 1f(%rip), %rax; jmp *%rax; 1: call *%rdi; ud2\n"
    ".size frameless, . - frameless");

KEEP Caller* generate(void) {
  static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";  // As `framed` would be if it were plain.
  void* page =
      mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return (Caller*)memcpy(page, code, sizeof code);
}

KEEP void inner(const char* how) {
  ANCHOR();
  if (!strcmp(how, "framed")) framed(crash);
  if (!strcmp(how, "generated")) generate()(crash);
  frameless(crash);
  ++count;
}

KEEP void outer(const char* how) {
  void (*volatile pointer)(const char*) = inner;
  ANCHOR();
  if (!strcmp(how, "indirectly")) pointer(how);
  inner(how);
  ++count;
}

int main(int argc, char** argv) {
  outer(argv[argc - 1]);
  return count;
}
