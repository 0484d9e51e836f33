// A setuid program ignores the environment and records nothing. Its folder is one that it could write to.
//
// REQUIRES: once, setuid
// RUN: rm -rf %t && mkdir -m 777 %t && cd %t
// RUN: %cc %s -o program && chown nobody program && chmod 4700 program
// RUN: ./program > %t.log 2>&1
// RUN: env CALLTAPE_OUTPUT=chosen.tape CALLTAPE=wrong ./program >> %t.log 2>&1
// RUN: %record ./program >> %t.log 2>&1
// RUN: ls >> %t.log && rm program
// RUN: %exactly %s < %t.log
//
// CHECK-COUNT-3: secure 1
// CHECK: calltape: nothing was recorded: {{.*}}is setuid{{.*}}
// CHECK: program

#include <stdio.h>
#include <sys/auxv.h>

int main(void) { printf("secure %lu\n", getauxval(AT_SECURE)); }
