// Quotes, markup, separators, control characters and bytes that are not UTF-8 stay text in every reader.
//
// REQUIRES: once
// No compiler takes such names, so they are put into the binary.
// RUN: %cc -O0 %s -o %t.plain
// RUN: LC_ALL=C sed 's/placeholder_for_a_name/<b>\&lt;\\N\n\x1b\xff;\xc3\xa9{|}= 12/g; s/placeholder_file/"<i>\\\n;\xff\&amp;\x07../g' %t.plain > %t
// RUN: chmod +x %t && %record %t "$(printf 'a"b\n\\')"
// RUN: %check_exports %t.tape --full-names | FileCheck %s
//
// CHECK: counter [[TEXT:"</script>\\;\\x0a\\x1b\[31m\\xff]] {"value": 1.0}
// CHECK: thread {{[0-9]+ [0-9]+}} [[TEXT]]
// CHECK: B [[NAME:<b>&lt;\\N\\x0a\\x1b\\xff;é\{\|\}= 12]] {"via": "pointer at \"<i>\\\\x0a;\\xff&amp;\\x07..:
// CHECK-NEXT: mark [[TEXT]] {}
// CHECK: main -> [[NAME]] 1

#include <calltape/calltape.h>

static const char kText[] = "\"</script>\\;\n\033[31m\xff";

#line 1 "placeholder_file"
static void placeholder_for_a_name(void) { calltape_mark(kText); }
static void (*pointer)(void) = placeholder_for_a_name;

int main(void) {
  calltape_thread_name(kText);
  calltape_counter(kText, 1);
  pointer();
}
