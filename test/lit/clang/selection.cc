// Which functions stay functions, at each level and with each rule.
//
// DEFINE: %{flags} = %opt -isystem %S/Inputs %s -o %t && %trace %t | grep ^calls
// RUN: %calltape cc %cxx_compiler %{flags} | FileCheck %s --check-prefixes=ORDINARY,MAIN --implicit-check-not=calls
// RUN: %calltape cc --level binary %cxx_compiler %{flags} | FileCheck %s --check-prefix=MAIN --implicit-check-not=calls
// RUN: %calltape cc --keep 'generic' --keep 'from_*' --skip 'Counter::*' --skip '*hidden' --skip flattened \
// RUN:   --skip declared_const %cxx_compiler %{flags} | FileCheck %s --check-prefixes=KEPT,MAIN --implicit-check-not=calls

#include <system_header.h>

struct Counter {
  int in_class() const { return value; }
  int out_of_class() const;
  int value = 0;
};
int Counter::out_of_class() const { return value; }

template <typename Number>
Number generic(Number value) {
  return value;
}

namespace {
int hidden(int value) { return value; }
}  // namespace

[[gnu::const]] static int declared_const(int value) { return value; }
[[gnu::flatten]] static int flattened() { return hidden(0); }
[[gnu::no_instrument_function, gnu::noinline]] int exempt(int value) { return value; }

int main() {
  const Counter counter;
  const auto lambda = [] { return 0; };
  return counter.in_class() + counter.out_of_class() + generic(0) + hidden(0) + lambda() +
         from_system_header() + declared_const(0) + declared_const(0) + flattened() + exempt(0);
}

// ORDINARY-DAG: calls Counter::out_of_class{{.*}} 1
// ORDINARY-DAG: calls declared_const{{.*}} 2
// ORDINARY-DAG: calls flattened{{.*}} 1
// ORDINARY-DAG: calls {{.*}}hidden{{.*}} 2
// KEPT-DAG:     calls from_system_header{{.*}} 1
// KEPT-DAG:     calls {{.*}}generic{{.*}} 1
// MAIN-DAG:     calls main 1
