// The one shared object is a front-end plugin, a pass plugin, or both, and hooks each function once.
//
// DEFINE: %{plugin} = %parts/calltape_llvm%major.so
// DEFINE: %{compile} = %plain_cc -Werror -S %s -o - -Rpass-analysis=calltape
// RUN: %{compile} -fplugin=%{plugin} | FileCheck %s --check-prefixes=CHECK,SOURCE
// RUN: %{compile} -fplugin=%{plugin} -fpass-plugin=%{plugin} -fplugin=%{plugin} -fpass-plugin=%{plugin} \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SOURCE
// RUN: %{compile} -fpass-plugin=%{plugin} | FileCheck %s
//
// Bitcode that has its hooks gets no more.
// RUN: %cc -c -emit-llvm %s -o %t.bc && %cc -S %t.bc -o - | FileCheck %s --check-prefixes=CHECK,SOURCE
//
// RUN: not %{compile} -fplugin=%{plugin} -Xclang -mllvm -Xclang -calltape-level=all 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LEVEL
// LEVEL: error: calltape: {{.*}}all
// RUN: not %{compile} -fplugin=%{plugin} -fplugin-arg-calltape-level=binary 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ARGUMENT
// ARGUMENT: error: calltape: unknown argument 'level=binary'
// RUN: not %{compile} -fplugin=%{plugin} -m32 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not %{compile} -fpass-plugin=%{plugin} --target=mips-linux-gnu 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: calltape: cannot trace code for {{i386|mips}}
// RUN: %if clang-14 %{ not %plain_cc -fplugin=%{plugin} -S %s -o - 2>&1 | grep 'no lines without -g' %}
// RUN: %if clang-14 %{ not %{compile} -fplugin=%{plugin} --target=arm-linux-gnueabihf 2>&1 | grep 'use a newer' %}
// RUN: not %cc -flto -fsanitize=cfi-icall -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=CFI
// CFI: error: calltape: {{.*}} -fno-sanitize=cfi-icall

static int ordinary(int value) { return value + 1; }
static inline int declared_inline(int value) { return 2 * value; }

int entry(int (*callback)(int)) { return 1 + callback(ordinary(declared_inline(3))); }

// CHECK-LABEL: entry:
// CHECK:       callq __calltape_event
// CHECK-NOT:   {{__calltape_event|declared_inline}}
// CHECK:       callq ordinary
// CHECK:       callq __calltape_indirect
// SOURCE:      "callback"
// CHECK:       callq __calltape_exit
// CHECK-NOT:   __calltape_exit
// CHECK-LABEL: ordinary:
// CHECK-NOT:   calltape fact
