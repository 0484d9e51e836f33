// Functions from a precompiled header are classified and named like any others.
//
// RUN: rm -rf %t && mkdir %t && cd %t && cp %S/Inputs/precompiled.h .
// RUN: %cc -x c-header precompiled.h -o precompiled.h.gch
// RUN: %cc -Werror -Winvalid-pch -include precompiled.h %s -o program
// RUN: %trace ./program | FileCheck %s

static int callback(int value) { return value; }

int main(void) { return dispatch(callback, ordinary_in_header(-1)); }

// CHECK: calls ordinary_in_header 1 {{.*}}precompiled.h:1
// CHECK: -> callback 1 via callback at {{.*}}precompiled.h:3
