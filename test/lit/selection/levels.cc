// Which functions stay functions at each level, and what --keep adds.
//
// REQUIRES: optimized
// DEFINE: %{run} = %cxx_compiler %opt -isystem %S/Inputs %s -o %t && %trace %t
// DEFINE: %{calls} = FileCheck %s --implicit-check-not=calls --check-prefixes
// RUN: %calltape cc %{run} | %{calls}=ALWAYS,ORDINARY,EQUALS
// RUN: %calltape cc --level binary %{run} | %{calls}=ALWAYS
// RUN: %calltape cc --level binary --keep 'Counter::operator==' %{run} | %{calls}=ALWAYS,EQUALS
// RUN: %calltape cc --keep '*::in_class' --keep generic --keep declared_inline --keep file:library.h %{run} \
// RUN:   | %{calls}=ALWAYS,ORDINARY,EQUALS,KEPT

#include <library.h>

struct Counter {
  // KEPT-DAG: calls Counter::in_class{{.*}} 2 {{.*}}levels.cc
  int in_class() const { return value; }
  bool operator==(int other) const;
  int value = 0;
};

// EQUALS-DAG: calls Counter::operator=={{.*}} 2 {{.*}}levels.cc
bool Counter::operator==(int other) const { return value == other; }

// KEPT-DAG: calls {{.*}}generic{{.*}} 2 {{.*}}levels.cc
template <typename Number>
Number generic(Number value) {
  return value;
}

// KEPT-DAG: calls declared_inline{{.*}} 2 {{.*}}levels.cc
inline int declared_inline(int value) { return value; }

namespace {
// ORDINARY-DAG: calls {{.*}}hidden{{.*}} 2 {{.*}}levels.cc
int hidden(int value) { return value; }
}  // namespace

// Its result is unused, and it has no effects.
// ORDINARY-DAG: calls useless{{.*}} 2 {{.*}}levels.cc
static int useless() { return 1; }

// ALWAYS-DAG: calls survivor{{.*}} 2 {{.*}}levels.cc
[[gnu::noinline]] inline int survivor() {
  static volatile int effect;
  return effect;
}

[[gnu::no_instrument_function, gnu::noinline]] int exempt(int value) { return value; }

// ALWAYS-DAG: calls main 1
// KEPT-DAG: calls from_library{{.*}} 2 {{.*}}library.h
int main() {
  const Counter counter;
  const auto lambda = [] { return 0; };
  int sum = 0;
  for (int i = 0; i < 2; ++i) {
    useless();
    sum += counter.in_class() + (counter == 1) + generic(0) + declared_inline(0) + hidden(0) + lambda() +
           from_library(-1) + survivor() + exempt(0);
  }
  return sum;
}
