// The reader's memory does not grow with a chain of tail calls: 8 bytes for each would pass the limit.
//
// REQUIRES: once
// RUN: %cc %s -o %t && %record %t
// DEFINE: %{bounded} = %python %S/Inputs/peak_memory.py 150
// RUN: %{bounded} %edges %t.tape | %exactly %s
// RUN: %{bounded} %calltape report %t.tape > /dev/null
//
// CHECK: main -> after 1
// CHECK: main -> even 1
// CHECK: odd -> even 10000000
// CHECK: (none) -> main 1
// CHECK: even -> odd 10000000

static int odd(int number);

static void after(void) {}
static int even(int number) { return number == 0 ? 1 : odd(number - 1); }
static int odd(int number) { return number == 0 ? 0 : even(number - 1); }

int main(void) {
  const int is_even = even(20000000);
  after();
  return !is_even;
}
