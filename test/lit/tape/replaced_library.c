// A library that is replaced on disk gives no names, rather than those of the new file.
//
// REQUIRES: once
// RUN: %cc %s -o %t
// DEFINE: %{libraries} = %plain_cc -shared -fPIC -DNAME=original %s -o %t.so && \
// DEFINE:   %plain_cc -shared -fPIC -DNAME=replaced %s -o %t.new
// RUN: %{libraries} && %alone %t %t.so %t.new && %edges %t.tape | FileCheck %s
// RUN: %{libraries} && %record %t %t.so %t.new && %edges %t.tape | FileCheck %s
//
// CHECK: main -> {{.*}}.so+0x{{[0-9a-f]+}} 1

#ifdef NAME
void NAME(void) {}
#else
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void (*function)(void) = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "original");
  rename(argv[2], argv[1]);
  function();
}
#endif
