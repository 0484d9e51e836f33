// Boost's fibers, one of which is destroyed while suspended, which unwinds its stack from outside.
//
// Boost's templates are traced where they are not inlined, so only the calls among our functions are listed.
// RUN: %cxx %s -lboost_context -o %t
// RUN: %record %t && %edges %t.tape | grep -E -e '-> in_' -e '^(lost|problem)' | %exactly %s
//
// CHECK: consume -> in_consumer 10
// CHECK: Guard::~Guard -> in_destructor 1
// CHECK: main -> in_main 1
// CHECK: produce -> in_producer 9

#include <boost/context/fiber.hpp>

using boost::context::fiber;

static void in_consumer() {}
static void in_destructor() {}
static void in_main() {}
static void in_producer() {}

struct Guard {
  ~Guard();
};
Guard::~Guard() { in_destructor(); }

static fiber produce(fiber&& consumer) {
  const Guard guard;
  while ((consumer = std::move(consumer).resume())) in_producer();
  return std::move(consumer);
}

static void consume() {
  fiber producer(produce);
  for (int i = 0; i < 10; ++i) {
    producer = std::move(producer).resume();
    in_consumer();
  }
}

int main() {
  consume();
  in_main();
}
