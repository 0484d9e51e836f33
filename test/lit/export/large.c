// Memory does not grow with the tape, and the filters that a large export suggests do make it fit.
//
// REQUIRES: once
// RUN: %cc %s -o %t && %record %t
// DEFINE: %{export} = %python %S/../control-flow/Inputs/peak_memory.py 120 %calltape export %t.tape
// RUN: %{export} --format perfetto -o /dev/null 2>&1 | FileCheck %s -DLIMIT=4,000,000
// RUN: %{export} --format chrome -o /dev/null 2>&1 | tee %t.advice | FileCheck %s -DLIMIT=1,000,000
// CHECK: The export has 5,100,003 calls, and {{.*}} takes about [[LIMIT]]. --min-time
//
// DEFINE: %{calls} = %calltape export %t.tape --format chrome -o -
// RUN: %{calls} $(grep -o -e '--min-time [^ ]*' %t.advice) | grep -c '"ph":"B"' > %t.count
// RUN: grep -o 'keeps [0-9,]*' %t.advice | tr -dc '0-9\n' | diff - %t.count
// RUN: %{calls} $(grep -o -e '--time [^ ]*' %t.advice) | grep -c '"ph":"B"' > %t.count
// RUN: test $(cat %t.count) -gt 890000 && test $(cat %t.count) -le 1000000
//
// Neither 100,000 levels nor millions of tail calls make many stacks.
// RUN: %{export} --format folded -o %t.folded && test $(wc -l < %t.folded) -lt 140
// RUN: %{export} -o %t.pb.gz && pprof -top -sample_index=calls -nodefraction=0 %t.pb.gz | FileCheck %s --check-prefix=TOP
// TOP: 2500001 {{.*}} even
// TOP: 2500000 {{.*}} odd
// TOP: 100001 {{.*}} dive
//
// RUN: %record %t branches && %{export} --format pprof -o /dev/null 2>&1 | FileCheck %s --check-prefix=PATHS
// PATHS: The export has 262,144 call paths, and viewers get slow beyond 200,000. --depth 18 keeps 131,072.

static volatile int sink;

static int odd(int number);
static int even(int number) { return number == 0 ? 1 : odd(number - 1); }
static int odd(int number) { return number == 0 ? 0 : even(number - 1); }

static void dive(int depth) {
  if (depth > 0) dive(depth - 1);
  ++sink;
}

static void right(int depth);

static void left(int depth) {
  if (depth > 0) left(depth - 1), right(depth - 1);
  ++sink;
}

static void right(int depth) {
  if (depth > 0) left(depth - 1), right(depth - 1);
  ++sink;
}

int main(int argc, char** argv) {
  if (argc > 1) return left(17), 0;
  even(5000000);
  dive(100000);
}
