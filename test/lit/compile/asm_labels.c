// An asm label may hold any character. GCC needs it in quotes, and Clang makes those part of the name.
//
// RUN: %cc -DOTHER_FILE -c %s -o %t.other.o
// RUN: %cc %s %t.other.o -o %t && %trace %t | FileCheck %s
// RUN: %if clang %{ %cc -DOTHER_FILE -DQUOTE= -c %s -o %t.other.o %}
// RUN: %if clang %{ %cc -DQUOTE= %s %t.other.o -o %t && %trace %t | FileCheck %s %}
// GCC's LTO names a section after each function, which fails untraced too.
// UNSUPPORTED: gcc && lto
#ifndef QUOTE
#define QUOTE "\""
#endif
#define LABEL(text) __asm__(QUOTE text QUOTE)

int elsewhere(int value) LABEL("other file");

#ifdef OTHER_FILE
int elsewhere(int value) { return value + 1; }
#else
static int local(int value) LABEL("{a|b} 5% $");
static int local(int value) { return 2 * elsewhere(value); }

int global(int value) LABEL("a b");
int global(int value) { return local(value) + local(value + 1); }

int (*volatile pointer)(int) = global;

int main(int argc, char** argv) { return global(argc) != pointer(argc); }
#endif

// CHECK-DAG: edge main -> {{"?}}a b{{"?}} 1{{$}}
// CHECK-DAG: edge {{"?}}a b{{"?}} -> {{"?}}{a|b} 5% ${{"?}} 4{{$}}
// CHECK-DAG: edge {{"?}}{a|b} 5% ${{"?}} -> {{"?}}other file{{"?}} 4
