// The suggested rules build a program that lacks the hot functions, keeps their namesakes, and does not read
// the clock for them.
// RUN: %cxx %s %S/Inputs/cold_twin.cc -o %t
// RUN: %record %t
// RUN: %calltape report --suggest-rules --top 100 %t.tape > %t.rules
// RUN: FileCheck %s --check-prefix=RULES < %t.rules
// RULES:     # They save
// RULES-DAG: skip-short get(char\*) # saves 5,000 calls ({{.*}}%), hides
// RULES-DAG: skip-short Row::operator\[](int)
// RULES-DAG: skip-short twin() file:suggest_rules.cc
// RULES:     # target, 5,000 calls {{.*}}: it is called through a pointer
//
// RUN: %calltape cc --rules %t.rules %cxx_compiler %opt %s %S/Inputs/cold_twin.cc -o %t
// RUN: %record %t
// RUN: %calltape report --json --full-names %t.tape | %python %S/../views/Inputs/query.py \
// RUN:   'sorted((f["name"], f["calls"]) for f in functions if f["name"] != "far_away()")' | FileCheck %s
// CHECK: [('Row::operator*(int)', 1), ('call_cold_twin()', 1), ('get(char const*)', 1), ('int pick<long>()', 1),
// CHECK-SAME: ('main', 1), ('target()', 5000), ('twin()', 1)]
// RUN: %calltape info --json %t.tape | %python %S/../views/Inputs/query.py 'stamps < 2000' | grep True

volatile int sink;
void call_cold_twin();
void far_away();

struct Row {
  int operator[](int index);
  int operator*();
  int operator*(int factor);
};
__attribute__((noinline)) int Row::operator[](int index) {
  for (int bits = index % 4; bits != 0; bits /= 2) sink = bits;
  return index;
}
int Row::operator*() { return sink; }
int Row::operator*(int factor) { return sink * factor; }

void get(char* text) { sink = *text + 1; }
void get(const char* text) { sink = -*text; }

template <typename T>
__attribute__((noinline)) int pick() {
  return sink + sizeof(T);
}

static void twin() { sink = 4; }

void target() { sink = 5; }
void (*volatile pointer)() = target;

int main() {
  Row row;
  char text[] = "a";
  for (int round = 0; round < 5000; ++round) {
    sink = row[round] + *row + pick<char*>();
    get(text);
    twin();
    pointer();
    far_away();
  }
  sink = row * 2 + pick<long>();
  get(static_cast<const char*>(text));
  call_cold_twin();
}
