// The plugin says what is wrong with its options and its target, and can be named twice.
//
// DEFINE: %{gcc} = %compiler -fplugin=%parts/calltape_gcc%major.so -S %s -o -
// DEFINE: %{option} = -fplugin-arg-calltape_gcc%major
// RUN: not %{gcc} %{option}-levle=source 2>&1 | FileCheck %s --check-prefix=OPTION
// RUN: not %{gcc} %{option}-level=all 2>&1 | FileCheck %s --check-prefix=LEVEL
// RUN: not %{gcc} %{option}-skip 2>&1 | FileCheck %s --check-prefix=PATTERN
// RUN: not %{gcc} -m32 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not %{gcc} -mx32 2>&1 | FileCheck %s --check-prefix=TARGET
// OPTION:  error: calltape: unknown option 'levle'
// LEVEL:   error: calltape: unknown level 'all'
// PATTERN: error: calltape: option 'skip' needs a pattern
// TARGET:  error: calltape: cannot trace code for x86_64-{{.*}} with 32-bit pointers
//
// A copy that says it was built for another release is refused.
// RUN: mkdir -p %t && version=$(%compiler -dumpfullversion)
// RUN: LC_ALL=C sed "s/${version//./\\.}/9${version#?}/g" %parts/calltape_gcc%major.so > %t/calltape_gcc%major.so
// RUN: not %compiler -fplugin=%t/calltape_gcc%major.so -S %s -o - 2>&1 | FileCheck %s --check-prefix=VERSION \
// RUN:   -DVERSION=$version
// VERSION: error: calltape: this plugin was built for GCC 9{{.*}}, but this is GCC [[VERSION]]
//
// RUN: %{gcc} %{option}-only=main -fplugin=%parts/calltape_gcc%major.so %{option}-only=main \
// RUN:   | FileCheck %s --implicit-check-not='call __calltape'
// CHECK-COUNT-2: call __calltape_event
// CHECK-COUNT-2: call __calltape_exit

int main(void) { return 0; }
