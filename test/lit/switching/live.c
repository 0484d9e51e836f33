// `calltape on` and `calltape off` switch a running process. The program runs each of its arguments as a
// shell command, and serves a request after each.
//
// RUN: %cc %s -o %t && %compiler %S/Inputs/read_only_code.c -o %t.read-only
// DEFINE: %{on} = %calltape on \$PPID
// DEFINE: %{off} = %calltape off \$PPID
// DEFINE: %{steps} = true "%{on}" "%{off} --only parse" "%{off}" "%{on} --only 'rep*'" \
// DEFINE:   "%{on} --start-at parse --stop-at reply"
// DEFINE: %{calls} = %edges --any-caller serve --any-caller parse --any-caller reply %t.tape | grep -v ^problem
//
// RUN: (%alone CALLTAPE=off %t %{steps} && %{calls}) | %exactly %s
// RUN: (%alone CALLTAPE=off %t.read-only %t %{steps} && %{calls}) | %exactly %s
// RUN: (%calltape record --off -o %t.tape -- %t %{steps} && %{calls}) | %exactly %s
//
// CHECK: process [[#]]: recording all 4 functions
// CHECK: process [[#]]: recording 3 of 4 functions
// CHECK: process [[#]]: not recording
// CHECK: process [[#]]: recording 1 of 4 functions
// CHECK: process [[#]]: waiting to record all 4 functions
// CHECK: * -> parse 2
// CHECK: * -> reply 4
// CHECK: * -> serve 2
//
// The recorder's id stands for its processes.
// RUN: %calltape record --off -o %t.tape -- %t true "%calltape on \$(cut -d' ' -f4 /proc/\$PPID/stat)" | grep 'recording all'
// RUN: %edges %t.tape | grep 'serve -> parse 1'
//
// A wrong request changes nothing.
// RUN: %alone %t "! %{on} --only prase" "! %{on} --skip '[a'" 2>&1 | %exactly %s --check-prefix=WRONG
// RUN: %edges %t.tape | grep 'serve -> parse 2'
// WRONG: calltape: the pattern 'prase' matches no traced function of process [[#]]
// WRONG: calltape: the pattern '[a' has a '[' that is not closed{{.*}}
//
// RUN: not %calltape off $$ 2>&1 | grep 'not a traced program\|no calltape runtime\|not built with'
// RUN: not %calltape on server 2>&1 | grep "'server' is not a process id"
//
// Another user cannot switch it.
// RUN: %if root %{ %alone %t "! setpriv --reuid=65534 /proc/self/fd/3 off \$PPID 3< %calltape" 2>&1 | grep 'another user' %}

#include <stdlib.h>

static volatile int sink;

static void parse(void) { ++sink; }
static void reply(void) { ++sink; }

static void serve(void) {
  parse();
  reply();
  ++sink;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (system(argv[i]) != 0) return 1;
    serve();
  }
}
