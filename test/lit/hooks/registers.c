// On every processor, hooks keep the arguments and results that are in registers, and the variables that the
// program has tied to some. A tail call stays one.
//
// REQUIRES: emulated
// RUN: %cc -fPIC -ffunction-sections -Wl,--gc-sections %s -o %t && %trace %t | \
// RUN:   FileCheck %s -DSTACK=%if optimized %{level%} %else %{grew%}
// RUN: not grep -q never_called %t

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

// An out hook comes between the variables and the statement that uses them.
static long write_directly(const char* text, long size) {
#if defined __aarch64__
  register long number __asm__("x8") = SYS_write, first __asm__("x0") = 1, third __asm__("x2") = size;
  register const char* second __asm__("x15") = text;
  __asm__ volatile("mov x1, x15; svc 0"
                   : "+r"(first)
                   : "r"(number), "r"(second), "r"(third)
                   : "x1", "memory");
#elif defined __arm__
  register long number __asm__("r3") = SYS_write, first __asm__("r0") = 1, third __asm__("r2") = size;
  register const char* second __asm__("r1") = text;
  __asm__ volatile("mov ip, r7; mov r7, r3; svc 0; mov r7, ip"
                   : "+r"(first)
                   : "r"(number), "r"(second), "r"(third)
                   : "ip", "memory");
#elif defined __hppa__
  register long first __asm__("r28"), descriptor __asm__("r26") = 1, third __asm__("r24") = size;
  register const char* second __asm__("r25") = text;
  __asm__ volatile("copy %%r19,%%r4\n\tble 0x100(%%sr2,%%r0)\n\tldi %4,%%r20\n\tcopy %%r4,%%r19"
                   : "=r"(first), "+r"(descriptor), "+r"(second), "+r"(third)
                   : "i"(SYS_write)
                   : "r1", "r2", "r4", "r20", "r29", "r31", "memory");
#elif defined __sparc__
  register long number __asm__("g1") = SYS_write, first __asm__("o0") = 1, third __asm__("o2") = size;
  register const char* second __asm__("o1") = text;
  __asm__ volatile("ta 0x6d" : "+r"(first) : "r"(number), "r"(second), "r"(third) : "cc", "memory");
#endif
  return first;
}

struct Pair {
  double first, second;
};

struct Pair mix(double a, long long b, float c, int d, struct Pair e, char f, double g) {
  return (struct Pair){a + (double)b + c + d, e.first * e.second + f + g};
}

// Each returns where the stack is at the end of the chain.
__attribute__((noinline)) static char* pong(int left);
__attribute__((noinline)) static char* ping(int left) {
  return left == 0 ? __builtin_frame_address(0) : pong(left - 1);
}
static char* pong(int left) { return ping(left); }

int never_called(void) { return getppid(); }

int main(void) {
  printf("wrote %ld\n", write_directly("directly\n", 9));
  // Enough calls to fill chunks, which takes the hooks' slow path.
  struct Pair sum = {0, 0};
  for (int i = 0; i < 10000; ++i) {
    const struct Pair part = mix(i, 1LL << 33, 0.5F, i, (struct Pair){i, 2}, 3, 0.25);
    sum.first += part.first;
    sum.second += part.second;
  }
  printf("sums %.0f %.0f\n", sum.first, sum.second);
  volatile int length = 100;
  printf("stack %s\n", ping(length) == ping(2 * length) ? "level" : "grew");
  return 0;
}

// CHECK: directly
// CHECK: wrote 9
// CHECK: sums 85899445915000 100022500
// CHECK: stack [[STACK]]
// CHECK: edge main -> mix 10000
// CHECK: edge main -> write_directly 1
// CHECK: edge ping -> pong 300
