// Values cost no tail call, and each call has its own when recursion becomes a loop.
// RUN: %calltape cc --values '*' %plain_cc %s -o %t && %record %t
// RUN: %calltape replay %t.tape | FileCheck %s --check-prefixes=CHECK,%if optimized %{LOOP%} %else %{PLAIN%}
// RUN: %if optimized %{ ulimit -s 256 && env CALLTAPE=off %run %t deep %}
struct Pair {
  long left, right;
};

// CHECK: sum(n=3) = 6
// PLAIN: sum(n=2) = 3
// LOOP:  sum(n=2) = ?
// CHECK: sum(n=1)
// CHECK: sum(n=0)
long sum(long n) { return n == 0 ? 0 : n + sum(n - 1); }

// CHECK: ping(pair={left=2, right=0}, text="t")
// CHECK: pong(pair={left=1, right=1}, text="t")
// CHECK: ping(pair={left=1, right=1}, text="t")
// CHECK: ping(pair={left=0, right=2}, text="t") = 2
long pong(struct Pair pair, const char* text);
long ping(struct Pair pair, const char* text) {
  return pair.left == 0 ? pair.right : pong((struct Pair){pair.left - 1, pair.right + 1}, text);
}
long pong(struct Pair pair, const char* text) { return ping(pair, text); }

int main(int argc, char** argv) {
  const long laps = argc > 1 ? 100000 : 2;
  return sum(argc + 2) < 6 || ping((struct Pair){laps, 0}, "t") != laps;
}
