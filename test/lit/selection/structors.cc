// One construction or destruction counts once, whichever variants of the function it passes through.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s
// RUN: %cxx -Os %s -o %t && %trace %t | FileCheck %s
// RUN: %calltape cc --level binary %cxx_compiler %opt -DATTRIBUTES='[[gnu::noinline]]' %s -o %t
// RUN: %trace %t | FileCheck %s

#ifndef ATTRIBUTES
#define ATTRIBUTES
#endif

static volatile int effect;

struct Root {
  ATTRIBUTES Root();
  ATTRIBUTES virtual ~Root();
};
Root::Root() { effect = 1; }
Root::~Root() { effect = 2; }

struct Middle : virtual Root {
  ATTRIBUTES Middle();
  ATTRIBUTES ~Middle() override;
};
Middle::Middle() { effect = 3; }
Middle::~Middle() { effect = 4; }

struct Leaf : Middle {};

int main() {
  const Leaf leaf;
  Root* volatile objects[] = {new Middle, new Root};
  for (Root* object : objects) delete object;
}

// CHECK:     calls Middle::Middle{{(\(\))?}} 2 {{.*}}structors.cc
// CHECK-NOT: calls Middle::Middle
// CHECK:     calls Middle::~Middle{{(\(\))?}} 2 {{.*}}structors.cc
// CHECK:     calls Root::Root{{(\(\))?}} 3 {{.*}}structors.cc
// CHECK:     calls Root::~Root{{(\(\))?}} 3 {{.*}}structors.cc
