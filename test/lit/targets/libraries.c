// Calls into another traced file or library are found to be traced: they get no out events, and so no stamps.
// hppa and SPARC follow no PLT, so there the library's calls are only counted right.
//
// REQUIRES: emulated
// RUN: %cc -DLIBRARY -shared -fPIC %s -o %t.so && %calltape cc %compiler -O2 -DOTHER_FILE -c %s -o %t.o
// RUN: for flags in '-fPIE -pie' '-fno-pic -no-pie' '-fPIE -pie -Wl,-z,now'; do \
// RUN:   %cc $flags %s %t.o %t.so -o %t && %record %t && %edges %t.tape | %exactly %s && \
// RUN:   %calltape info %t.tape | FileCheck %s --check-prefix=%if hppa || sparc64 %{UNFOLLOWED%} %else %{FOLLOWED%} || exit; \
// RUN: done
//
// CHECK: main -> by_pointer 1000
// CHECK: main -> in_library 1000
// CHECK: main -> in_other_file 1000
// CHECK: (none) -> main 1
//
// Two events for each call, one for each pointer, and a few before the PLT is bound.
// FOLLOWED: events 7,00{{[0-9]}} events
// UNFOLLOWED: events {{9|10|11}},00{{[0-9]}} events

void by_pointer(void);
void in_library(void);
void in_other_file(void);

#if defined LIBRARY
void by_pointer(void) {}
void in_library(void) {}
#elif defined OTHER_FILE
void in_other_file(void) {}
#else
int main(void) {
  void (*volatile pointer)(void) = by_pointer;
  for (int i = 0; i < 1000; ++i) {
    pointer();
    in_library();
    in_other_file();
  }
}
#endif
