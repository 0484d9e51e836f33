// Calls before main and after it, and after the end of a thread's function, are all recorded.
//
// The compilers name the functions that initialise variables differently, so only some calls are listed.
// DEFINE: %{check} = %edges %t.tape | grep -E -e '-> in_' -e '^(lost|problem)' | %exactly %s
// RUN: %cxx -pthread %s -o %t
// RUN: %record %t && %{check}
// RUN: %alone %t && %{check}
// RUN: %if lto %{ %cxx -static -pthread %s -o %t && %record %t && %{check} && %alone %t && %{check} %}
//
// CHECK: at_exit -> in_atexit 1
// CHECK: Object::Object -> in_constructor 4
// CHECK: Object::~Object -> in_destructor 4
// CHECK: first -> in_first 1
// CHECK: destroy_value -> in_key_destructor 4
// CHECK: last -> in_last 1
// CHECK: before_libraries -> in_preinit 1

#include <pthread.h>

#include <cstdlib>

static void in_atexit() {}
static void in_constructor() {}
static void in_destructor() {}
static void in_first() {}
static void in_key_destructor() {}
static void in_last() {}
static void in_preinit() {}

struct Object {
  Object();
  ~Object();
};
Object::Object() { in_constructor(); }
Object::~Object() { in_destructor(); }

static Object global;
static pthread_key_t key;

static void before_libraries() { in_preinit(); }
[[gnu::used, gnu::section(".preinit_array")]] static void (*preinit)() = before_libraries;
[[gnu::constructor(101)]] static void first() { in_first(); }
[[gnu::destructor(101)]] static void last() { in_last(); }
static void at_exit() { in_atexit(); }

// Sets the value again, so it runs in all four rounds, the last of them after the runtime's own destructor.
static void destroy_value(void* value) {
  in_key_destructor();
  pthread_setspecific(key, value);
}

static void* start(void* /*unused*/) {
  thread_local const Object per_thread;
  pthread_setspecific(key, &key);
  return nullptr;
}

int main() {
  static const Object local;
  std::atexit(at_exit);
  pthread_key_create(&key, destroy_value);
  pthread_t thread;
  pthread_create(&thread, nullptr, start, nullptr);
  pthread_join(thread, nullptr);
  start(nullptr);
}
