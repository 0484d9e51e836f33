// CALLTAPE_ONLY and CALLTAPE_SKIP choose functions when the program starts, and when it loads a library.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cxx %s -o program && %cc -shared -fPIC %S/../processes/Inputs/plugin.c -o one.so
// RUN: %compiler %S/Inputs/read_only_code.c -o read-only
//
// DEFINE: %{only} = CALLTAPE_ONLY='net::Server::*, leaf file:patterns.cc,one_helper'
// RUN: env %{only} %record ./program && %edges %t.tape | %exactly %s --check-prefix=ONLY
// RUN: %alone %{only} ./read-only ./program && %edges %t.tape | %exactly %s --check-prefix=ONLY
// ONLY: (none) -> leaf 5
// ONLY: net::Server::handle -> leaf 5
// ONLY: (none) -> net::Server::handle 5
// ONLY: (none) -> one_helper 1
// ONLY: problem Only some functions were recorded.{{.*}}
//
// A call is timed well although its callees are silent.
// RUN: %calltape report --min-time 2ms %t.tape 2>&1 | grep -E '^ +5 .*Server::handle'
//
// DEFINE: %{skip} = CALLTAPE_SKIP='leaf,file:Inputs/*.c,catches'
// RUN: %alone %{skip} ./program && %edges %t.tape | %exactly %s --check-prefix=SKIP
// RUN: %alone %{skip} ./read-only ./program && %edges %t.tape | %exactly %s --check-prefix=SKIP
// SKIP: main -> after_catch 1
// SKIP: (none) -> main 1
// SKIP: net::Server::handle -> middle 5
// SKIP: main -> net::Server::handle 5
// SKIP: main -> throws 1
// SKIP: problem Only some functions were recorded.{{.*}}
//
// RUN: %alone CALLTAPE_ONLY='leaf,middle file:other.cc,a[b,handle(int)' ./program 2>&1 | %exactly %s --check-prefix=WRONG
// WRONG: calltape: CALLTAPE_ONLY: the pattern 'a[b' has a '[' that is not closed; {{.*}}; ignoring it
// WRONG: calltape: CALLTAPE_ONLY: the pattern 'handle(int)' has parameters or template arguments, {{.*}}
// WRONG: calltape: CALLTAPE_ONLY: the pattern 'middle file:other.cc' matched no traced function

#include <dlfcn.h>
#include <unistd.h>

volatile int sink;

void leaf() { sink = 1; }

void middle() {
  leaf();
  usleep(2000);
  sink = 2;
}

namespace net {
struct Server {
  void handle(int request);
};

void Server::handle(int request) {
  middle();
  sink = request;
}
}  // namespace net

void throws() {
  if (sink != 0) throw 1;
}

void after_catch() { sink = 3; }

void catches() {
  try {
    throws();
  } catch (int) {
    after_catch();
  }
}

int main() {
  for (int request = 0; request < 5; ++request) {
    net::Server().handle(request);
    leaf();
  }
  catches();
  (*static_cast<void (**)()>(dlsym(dlopen("./one.so", RTLD_NOW), "entry")))();
}
