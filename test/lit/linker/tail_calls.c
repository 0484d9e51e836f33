// A chain of tail calls among listed functions takes no stack.
// REQUIRES: optimized, native
//
// RUN: printf '[tracer]\ntrace = ping, pong\nfunctions = s\n[s]\nsignatures = t\n[t]\nping = int, int' > %t.ini
// RUN: %calltape cc --rules %t.ini %plain_cc %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
// CHECK: (none) -> ping 1
// CHECK: pong -> ping 1000
// CHECK: ping -> pong 1000
#include <stdint.h>

static volatile uintptr_t first_frame;
int pong(int left);

int ping(int left) {
  const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  if (first_frame == 0) first_frame = frame;
  if (left == 0) return frame != first_frame;
  return pong(left - 1);
}

int pong(int left) { return ping(left); }

int main(void) { return ping(1000); }
