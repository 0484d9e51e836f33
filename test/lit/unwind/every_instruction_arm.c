// .ARM.exidx describes only a function's body, but a thread may also stop in its prologue or epilogue. So
// each instruction of two functions is in turn replaced by a trap.
//
// REQUIRES: once, qemu
// DEFINE: %{check} = %stacks --paths | sort | FileCheck %s --match-full-lines --implicit-check-not='{{.}}'
// RUN: %arm_gcc %s %capture -o %t -mthumb -funwind-tables && %on_arm %t | %{check}
// RUN: %arm_gcc %s %capture -o %t -mthumb -funwind-tables -O0 && %on_arm %t | %{check}
// RUN: %arm_gcc %s %capture -o %t -marm -funwind-tables && %on_arm %t | %{check}
// RUN: %arm_gcc %s %capture -o %t -mthumb && %on_arm %t | %{check}
// RUN: %arm_gcc %s %capture -o %t -marm && %on_arm %t | %{check}
// RUN: %aarch64_gcc %s %capture -o %t -mbranch-protection=pac-ret && %on_aarch64 %t | %{check}
// RUN: %aarch64_gcc %s %capture -o %t -fno-asynchronous-unwind-tables -fno-unwind-tables && %on_aarch64 %t | %{check}
//
// CHECK: inner < middle < main < {{[^ ]+}} < __libc_start_main < _start < complete
// CHECK: middle < main < {{[^ ]+}} < __libc_start_main < _start < complete
#include <setjmp.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// They use no constants from memory, so the section holds only instructions.
#define STEPPED __attribute__((noipa, section("stepped")))

extern void (*volatile after_capture)(void);
extern unsigned char __start_stepped[], __stop_stepped[];

__attribute__((noipa)) int leaf(volatile int* number) { return *number; }

STEPPED int inner(int first, int second, double factor) {
  volatile int numbers[300];
  if (first == 0) return second;
  numbers[first] = second;
  const int sum = leaf(&numbers[first]) + leaf(&numbers[first]);
  return (int)(sum * factor) + first * second;
}

STEPPED int middle(int size, double factor) {
  volatile int numbers[size];
  numbers[0] = inner(0, size, factor);
  return inner(size, numbers[0], factor) + leaf(numbers);
}

static size_t size_of(const unsigned char* code) {
#if defined(__thumb__)
  if (code[1] < 0xe8) return 2;
#endif
  (void)code;
  return 4;
}

static const char* trap_for(const unsigned char* code) {
#if defined(__thumb__)
  return size_of(code) == 2 ? "\x00\xde" : "\xf0\xf7\x00\xa0";
#elif defined(__arm__)
  return "\xf0\x00\xf0\xe7";
#else
  return "\0\0\0\0";
#endif
}

static void patch(unsigned char* code, const void* bytes, size_t size) {
  memcpy(code, bytes, size);
  __builtin___clear_cache((char*)code, (char*)code + size);
}

static sigjmp_buf before_call;
static void give_up_call(void) { siglongjmp(before_call, 1); }

int main(int argc, char** argv) {
  (void)argv;
  const uintptr_t page = (uintptr_t)__start_stepped & -(uintptr_t)getpagesize();
  mprotect((void*)page, (uintptr_t)__stop_stepped - page, PROT_READ | PROT_WRITE | PROT_EXEC);
  after_capture = give_up_call;
  for (unsigned char* volatile code = __start_stepped; code < __stop_stepped; code += size_of(code)) {
    static char original[4];
    static size_t size;
    size = size_of(code);
    memcpy(original, code, size);
    patch(code, trap_for(code), size);
    if (sigsetjmp(before_call, 1) == 0) middle(argc + 2, argc);
    patch(code, original, size);
  }
  return 0;
}
