// Arguments and results of C's types are the same at every level, with or without debug information.
// RUN: %calltape cc --values 'take_*' %plain_cc -Werror -Wall %s -o %t && %record %t
// RUN: %calltape replay %t.tape | FileCheck %s -DWIDE=%if arm || hppa %{1%} %else %{?%}
// RUN: %calltape cc --values 'take_*' --level binary %plain_cc -g %if native %{-masm=intel%} %if gcc %{-fchecking=2%} %s -o %t
// RUN: %record %t && %calltape replay %t.tape | FileCheck %s -DWIDE=%if arm || hppa %{1%} %else %{?%}
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SIZEOF_INT128__
typedef __int128 Huge;
#else
typedef _Complex double Huge;
#endif

enum Colour { kRed, kGreen, kNone = -1 };
struct Point {
  int x, y;
};
struct Mixed {
  double weight;
  char grade;
};
struct Floats {
  float a, b, c;
};
struct Flags {
  unsigned low : 3;
  int : 4;
  int delta : 5;
  bool on : 1;
};
struct Nested {
  struct Point corner;
  const char* label;
  short pair[2];
  char code[4];
};
struct __attribute__((packed)) Packed {
  char first;
  long long second;
};
struct Large {
  long long cells[9];
};

// Most of these leave their arguments unused, and are given constants, for the optimiser to act on.
static int take_basics(const char* key, int id, double weight) { return id + 8; }
static long long take_numbers(int8_t small, uint8_t byte, short half, uint64_t big, float ratio) {
  return -5000000000;
}
static enum Colour take_named(enum Colour colour, enum Colour other, bool yes, char letter) { return kGreen; }
static const char* take_texts(const char* null, const char* wild, char* buffer) {
  return strcpy(buffer, "out"), buffer;
}
static struct Point take_point(struct Point point) { return (struct Point){point.y, point.x}; }
static struct Mixed take_mixed(struct Mixed mixed, struct Floats floats) { return mixed; }
static struct Floats take_flags(struct Flags flags, struct Packed packed) {
  return (struct Floats){1, 2, 3.5F};
}
static struct Nested take_nested(struct Nested nested) { return nested.label = "new", nested; }
static int take_unknown(struct Large large, long double wide, Huge huge, int last) { return last; }
static int take_many(int a, int b, int c, int d, int e, struct Mixed mixed, int f, struct Point point) {
  return f;
}
static float take_variadic(int count, ...) { return 0.25F; }
static void take_changed(int value, volatile int* sink) { *sink = ++value; }

int main(void) {
  char buffer[8];
  volatile int sink = 0;
  // CHECK: take_basics(key="alpha", id=7, weight=2.5) = 15
  take_basics("alpha", 7, 2.5);
  // CHECK: take_numbers(small=-3, byte=200, half=-300, big=18446744073709551615, ratio=0.5) = -5000000000
  take_numbers(-3, 200, -300, UINT64_MAX, 0.5F);
  // CHECK: take_named(colour=kNone, other=9, yes=true, letter='x') = kGreen
  take_named(kNone, (enum Colour)9, true, 'x');
  // CHECK: take_texts(null=NULL, wild=0x10, buffer=0x{{[0-9a-f]+}}) = "out"
  take_texts(NULL, (const char*)16, buffer);
  // CHECK: take_point(point={x=1, y=-2}) = {x=-2, y=1}
  take_point((struct Point){1, -2});
  // CHECK: take_mixed(mixed={weight=1.5, grade='b'}, floats={a=4, b=5, c=6.5}) = {weight=1.5, grade='b'}
  take_mixed((struct Mixed){1.5, 'b'}, (struct Floats){4, 5, 6.5F});
  // CHECK: take_flags(flags={low=5, delta=-7, on=true}, packed={first='p', second=-9}) = {a=1, b=2, c=3.5}
  take_flags((struct Flags){5, -7, true}, (struct Packed){'p', -9});
  // CHECK: take_nested(nested={corner={x=3, y=4}, label="old", pair={8, 9}, code="ab"}) = {corner={x=3, y=4}, label="new",
  take_nested((struct Nested){{3, 4}, "old", {8, 9}, "ab"});
  // CHECK: take_unknown(large=?, wide=[[WIDE]], huge=?, last=6) = 6
  take_unknown((struct Large){{1}}, 1, 2, 6);
  // CHECK: take_many(a=1, b=2, c=3, d=4, e=5, mixed={weight=6, grade='g'}, f=7, point={x=8, y=9}) = 7
  take_many(1, 2, 3, 4, 5, (struct Mixed){6, 'g'}, 7, (struct Point){8, 9});
  // CHECK: take_variadic(count=2, ...) = 0.25
  take_variadic(2, 1.5, "more");
  // CHECK: take_changed(value=41, sink=0x
  take_changed(41, &sink);
  return sink != 42;
}
