// Libraries that follow one another at one address keep their own names, whether they are traced or not.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{library} = -shared -fPIC %S/Inputs/plugin.c
// RUN: %cc %{library} -DPLUGIN=one -o one.so && %cc %{library} -DPLUGIN=two -o two.so
// RUN: %compiler %{library} -DPLUGIN=old -o old.so && %compiler %{library} -DPLUGIN=raw -o raw.so
// DEFINE: %{run} = ./host ./one.so ./two.so ./old.so ./raw.so ./one.so ./raw.so ./raw.so
//
// RUN: %cc %s -o host
// RUN: %record %{run} && %edges %t.tape | %exactly %s
// RUN: %alone %{run} && %edges %t.tape | %exactly %s
//
// CHECK: (none) -> main 1
// CHECK: main -> old_work 1
// CHECK: one_work -> one_helper 2
// CHECK: main -> one_work 2
// CHECK: main -> raw_work 3
// CHECK: two_work -> two_helper 1
// CHECK: main -> two_work 1
//
// In an untraced host, the recorder outlives the library that brought it in.
// RUN: %plain_cc %s -o host
// RUN: %record %{run} && %edges %t.tape | %exactly %s --check-prefix=UNTRACED
// RUN: %alone %{run} && %edges %t.tape | %exactly %s --check-prefix=UNTRACED
//
// UNTRACED: one_work -> one_helper 2
// UNTRACED: (none) -> one_work 2
// UNTRACED: two_work -> two_helper 1
// UNTRACED: (none) -> two_work 1

#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    if (!library) return 1;
    void (**entry)(void) = (void (**)(void))dlsym(library, "entry");
    (*entry)();
    dlclose(library);
  }
}
