// An untraced function keeps its name, unless that only adds a compiler's mark to another.
//
// REQUIRES: once, native
// RUN: %plain_cc -O0 -fno-lto -DLIBRARY -c %s -o %t.o && %cc %s %t.o -o %t
// RUN: not --crash %alone %t && %frames %t.tape | FileCheck %s
//
// CHECK:      crashed
// CHECK-NEXT: {{^}}XXH_INLINE_XXH32 registers
// CHECK-NEXT: {{^}}local eh_frame
// CHECK-NEXT: {{^}}clone eh_frame
// CHECK-NEXT: {{^}}package.Function eh_frame
// CHECK-NEXT: {{^}}main

void outer(void) __asm__("package.Function");

#ifdef LIBRARY
static void local(void) __asm__("local.2");
static void clone(void) __asm__("clone.constprop.0");

// The runtime has one of this name too.
static void XXH_INLINE_XXH32(void) { *(volatile int*)16 = 1; }
static void local(void) { XXH_INLINE_XXH32(); }
static void clone(void) { local(); }
void outer(void) { clone(); }
#else
int main(void) {
  outer();
  return 0;
}
#endif
