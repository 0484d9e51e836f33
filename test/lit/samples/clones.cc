// A compiler's clones and cold parts count as their source function, traced or not.
//
// REQUIRES: gcc, optimized
// RUN: %calltape cc --level binary --skip 'plain::*' %cxx_compiler %opt -fipa-cp-clone -I%S/Inputs %s -o %t
// RUN: nm -C %t | FileCheck %s --check-prefix=SYMBOLS
// RUN: %record %t && %cpu %t.tape | %exactly %s
//
// SYMBOLS-DAG: hooked::cloned{{.*}}.constprop
// SYMBOLS-DAG: hooked::split{{.*}}.cold
// SYMBOLS-DAG: plain::cloned{{.*}}.constprop
// SYMBOLS-DAG: plain::split{{.*}}.cold
//
// CHECK: hooked::cloned 1
// CHECK: hooked::split 1
// CHECK: plain::cloned untraced
// CHECK: plain::split untraced

#include "burn.h"

[[gnu::cold, gnu::noipa]] void unusual() {}

#define FUNCTIONS                                                                \
  [[gnu::noinline]] static void cloned(int milliseconds) { BURN(milliseconds); } \
  [[gnu::noinline]] static void split(int count) {                               \
    if (count == 1) {                                                            \
      unusual();                                                                 \
      BURN(20);                                                                  \
    }                                                                            \
  }

namespace hooked {
FUNCTIONS
}
namespace plain {
FUNCTIONS
}

int main(int argc, char** /*argv*/) {
  hooked::cloned(20);
  hooked::split(argc);
  plain::cloned(20);
  plain::split(argc);
}
