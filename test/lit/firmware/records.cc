// C++ on a Cortex-M0. Records take no memory, stay with the code that the linker keeps, and go with the code
// that it drops. The linker also tells which callees in other files are traced.
// REQUIRES: firmware
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{cc} = %calltape cc --values 'take*' --calls untraced --keep in_both_files %firmware_compiler %opt \
// DEFINE:   -mcpu=cortex-m0 -ffunction-sections -fno-exceptions -ffreestanding
// RUN: %{cc} -c %s -o main.o && %{cc} -DOTHER_FILE -c %s -o other.o
// RUN: %{cc} %board %example/trace_port.c main.o other.o -Wl,--gc-sections -o fw.elf
// RUN: not grep -q never_called fw.elf
// RUN: readelf --wide --segments fw.elf | not grep calltape_sites
// RUN: %emulator -kernel fw.elf -serial null
// RUN: %calltape snapshot calltape.dump --elf fw.elf
// RUN: %edges calltape.tape | FileCheck %s
// RUN: %calltape replay | FileCheck %s --check-prefix=REPLAY
// RUN: %calltape info | FileCheck %s --check-prefix=INFO
//
// CHECK-DAG: main -> in_other_file 1000
// CHECK-DAG: in_other_file -> in_both_files 1000
// CHECK-DAG: main -> in_both_files 1
// CHECK-DAG: main -> replaceable 1
// CHECK-DAG: main -> untraced 1
// CHECK-DAG: untraced -> in_both_files 1
// CHECK-NOT: problem
//
// REPLAY: take(wide=-8589934592, text="words", point={x=1, y=-2}, same={x=1, y=-2}) = -2
//
// Two events for each of those calls: none is taken for a call of untraced code.
// INFO: events 4,0{{[0-9][0-9]}} events
#include <calltape/firmware.h>

static volatile int effect;

inline int in_both_files(int value) { return value + 1; }

int in_other_file(int value);
void replaceable();
void untraced();

#ifdef OTHER_FILE
int in_other_file(int value) { return 2 * in_both_files(value); }

int never_called(int value) { return in_both_files(value) + in_other_file(value); }

[[gnu::weak]] void replaceable() { effect = 1; }

CALLTAPE_SKIP [[gnu::noinline]] void untraced() { effect = in_both_files(effect); }
#else
struct Point {
  short x;
  int y;
};

int take(long long wide, const char* text, Point point, const Point& same) { return point.y; }

extern "C" {
int main() {
  for (int turn = 0; turn < 1000; ++turn) effect = in_other_file(turn);
  effect = in_both_files(effect);
  replaceable();
  untraced();
  static Point point = {1, -2};
  effect = take(-(1LL << 33), "words", point, point);
  calltape_exit(0);
  return calltape_snapshot(nullptr);
}

void on_tick() {}
void on_fault() {}
void on_switch() {}
void on_timer() {}
void on_alarm() {}
}
#endif
