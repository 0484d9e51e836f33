// There is no limit on functions or arcs: 15 callers each call 70,000 functions once.
//
// To save compiling them all, a library of 1,400 is copied 50 times with other names in it.
// REQUIRES: once
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: seq -f 'static void partNN_%%g(void) {}' 1400 > part.c
// RUN: echo "void (*table[])(void) = {$(seq -f 'partNN_%%g,' 1400) 0};" >> part.c
// RUN: %cc -O0 -shared -fPIC part.c -o original.so
// RUN: for part in $(seq 10 59); do LC_ALL=C sed s/partNN_/part${part}_/g original.so > part$part.so; done
// RUN: %cc %s -o program && %record ./program ./part*.so && rm part*.so
//
// RUN: %calltape report --json %t.tape | grep -c '"name":"part[0-9_]*",.*"calls":15,' | grep -x 70000
// RUN: %calltape graph --json %t.tape | grep -c '"caller":"caller_[a-o]","callee":"part[0-9_]*","calls":1,' \
// RUN:   | grep -x 1050000

#include <dlfcn.h>

typedef void (*Function)(void);

#define EACH_CALLER(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) X(n) X(o)
#define DEFINE_CALLER(name)                          \
  static void caller_##name(const Function* table) { \
    while (*table) (*table++)();                     \
  }
#define CALL(name) caller_##name(table);

EACH_CALLER(DEFINE_CALLER)

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const Function* table = (const Function*)dlsym(dlopen(argv[i], RTLD_NOW), "table");
    EACH_CALLER(CALL)
  }
}
