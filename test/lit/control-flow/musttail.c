// A threaded interpreter, whose stack would overflow if its tail calls became calls.
//
// REQUIRES: clang
// RUN: %cc %s -o %t
// RUN: (ulimit -s 512 && %record %t) && %edges %t.tape | %exactly %s
//
// CHECK: main -> after 1
// CHECK: decrement -> branch 100000
// CHECK: branch -> decrement 99999
// CHECK: main -> decrement 1
// CHECK: branch -> halt 1
// CHECK: (none) -> main 1

static int decrement(int count);

static void after(void) {}
static int halt(int count) { return count; }

static int (*volatile next[])(int) = {halt, decrement};

static int branch(int count) { __attribute__((musttail)) return next[count != 0](count); }
static int decrement(int count) { __attribute__((musttail)) return branch(count - 1); }

int main(void) {
  const int left = decrement(100000);
  after();
  return left;
}
