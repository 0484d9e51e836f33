// Destructors and handlers run in the frame that an exception has reached, not in those that it has left.
//
// RUN: %cxx %s -o %t
// RUN: %record %t && %edges %t.tape | %exactly %s
//
// CHECK: guarded -> Guard::~Guard 5
// CHECK: main -> after 5
// CHECK: Guard::~Guard -> cleaned 5
// CHECK: descend -> descend 15
// CHECK: guarded -> descend 5
// CHECK: rethrow -> guarded 5
// CHECK: main -> handled 5
// CHECK: (none) -> main 1
// CHECK: rethrow -> noted 5
// CHECK: main -> rethrow 5

static volatile int effect;

static void after() {}
static void cleaned() {}
static void handled() {}
static void noted() {}

struct Guard {
  ~Guard();
};
Guard::~Guard() { cleaned(); }

static void descend(int depth) {
  if (depth == 0) throw 1;
  if (depth > 0) descend(depth - 1);
  effect = depth;
}

static void guarded() {
  const Guard guard;
  descend(3);
}

static void rethrow() {
  try {
    guarded();
  } catch (...) {
    noted();
    throw;
  }
}

int main() {
  for (int i = 0; i < 5; ++i) {
    try {
      rethrow();
    } catch (int) {
      handled();
    }
    after();
  }
}
