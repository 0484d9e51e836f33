// Calls into the library that its argument names.
#include <dlfcn.h>

int main(int argc, char** argv) {
  int (*work)(int) = (int (*)(int))dlsym(dlopen(argv[argc - 1], RTLD_NOW), "library_work");
  return work(0) + work(1) + work(2) != 6;
}
