// An untraced function that only jumps through a pointer looks like a PLT entry, but its target can change.
//
// REQUIRES: optimized
// RUN: %calltape cc --skip forward %compiler %opt %s -o %t && %record %t && %edges %t.tape | %exactly %s
//
// CHECK: forward -> first 2
// CHECK: main -> forward 5
// CHECK: (none) -> main 1
// CHECK: forward -> second 3

void (*hook)(void);

void forward(void) { hook(); }
void first(void) {}
void second(void) {}

void (*volatile pointer)(void) = forward;

int main(void) {
  for (int i = 0; i < 5; ++i) {
    hook = i < 2 ? first : second;
    pointer();
  }
}
