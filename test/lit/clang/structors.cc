// One construction or destruction counts once, whichever variants of the function it passes through.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s
// RUN: %cxx -O0 %s -o %t && %trace %t | FileCheck %s

static volatile int effects;

struct Root {
  Root();
  virtual ~Root();
};
Root::Root() { effects = 1; }
Root::~Root() { effects = 2; }

struct Middle : virtual Root {
  Middle();
  ~Middle() override;
};
Middle::Middle() { effects = 3; }
Middle::~Middle() { effects = 4; }

static void destroy(Root* object) { delete object; }

int main() {
  const Middle local;
  destroy(new Middle);
  destroy(new Root);
}

// CHECK:     calls Middle::Middle{{[^ ]*}} 2 {{.*}}structors.cc:19
// CHECK-NOT: calls Middle::Middle
// CHECK:     calls Middle::~Middle{{[^ ]*}} 2 {{.*}}structors.cc:20
// CHECK:     calls Root::Root{{[^ ]*}} 3 {{.*}}structors.cc:12
// CHECK:     calls Root::~Root{{[^ ]*}} 3 {{.*}}structors.cc:13
// CHECK:     edge destroy{{.*}} via Root::~Root at
