// Hooks go in at link time, in every mode of LTO, and a link without the plugin fails.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cc -flto -fchecking=2 -c %s -o main.o
// RUN: %cc -flto -fchecking=2 -c %S/../selection/Inputs/other_unit.c -o other.o
// DEFINE: %{link} = -fchecking=2 main.o other.o -o program
// DEFINE: %{check} = %{link} && %trace ./program | FileCheck %s
// RUN: %cc -flto=auto %{check}
// RUN: %cc -flto -flto-partition=none %{check}
// RUN: %cc -flto -flto-partition=one -Wl,--gc-sections -ffunction-sections %{check}
// RUN: %cc -flto=2 -flto-partition=1to1 %{check}
// RUN: %cc -flto=2 -flto-partition=max %{check}
// RUN: %cc -flto -r main.o other.o -o both.o && %cc both.o -o program && %trace ./program | FileCheck %s
//
// A call into another partition is still known to be traced.
// RUN: objdump -d --disassemble=main program | FileCheck %s --check-prefix=CODE
// RUN: %cc -flto=2 -flto-partition=max %{link}
// RUN: objdump -d --disassemble=main program | FileCheck %s --check-prefix=CODE
// CODE:     <main>:
// CODE-NOT: out>
//
// RUN: not %plain_cc -flto %{link} 2>&1 | FileCheck %s --check-prefix=GUARD
// RUN: not %plain_cc -flto -flto-partition=none %{link} 2>&1 | FileCheck %s --check-prefix=GUARD
// RUN: not %plain_cc -flto=2 -flto-partition=max %{link} 2>&1 | FileCheck %s --check-prefix=GUARD
// RUN: not %plain_cc both.o -o program 2>&1 | FileCheck %s --check-prefix=GUARD
// GUARD: calltape: these LTO objects were compiled for tracing, so the link needs the plugin too
//
// A fat object is traced whichever half the link takes.
// RUN: %cc -flto -ffat-lto-objects -c %s -o main.o
// RUN: %cc -flto -ffat-lto-objects -c %S/../selection/Inputs/other_unit.c -o other.o
// RUN: %cc -flto %{check}
// RUN: %cc -fno-lto %{check}

int in_other_unit(int value);

static int local(int value) { return in_other_unit(value); }
static int (*const table[])(int) = {local, in_other_unit};

int main(void) { return local(-1) + table[0](-1) + table[1](-1); }

// CHECK:     calls in_other_unit 3 {{.*}}other_unit.c:1
// CHECK:     calls local 2 {{.*}}lto.c:[[@LINE-6]]
// CHECK-DAG: edge main -> in_other_unit 1 via table[] at {{.*}}lto.c:[[@LINE-4]]
// CHECK-DAG: edge main -> local 1 via table[] at
