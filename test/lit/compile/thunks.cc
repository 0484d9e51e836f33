// A call through a thunk is one of the function behind it, also when it is a tail call or a delete.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s --implicit-check-not='thunk to'

struct First {
  virtual ~First() = default;
  long padding = 0;
};
struct Second {
  virtual ~Second() = default;
  virtual void run() = 0;
};
struct Both : First, Second {
  ~Both() override;
  void run() override;
};
Both::~Both() { __asm__ volatile(""); }
void Both::run() { __asm__ volatile(""); }

void start(Second* object) { object->run(); }
void destroy(Second* object) { delete object; }

int main() {
  Second* object = new Both;
  start(object);
  destroy(object);
}

// CHECK: edge destroy -> Both::~Both{{.*}} 1 via
// CHECK: edge start -> Both::run 1 via
