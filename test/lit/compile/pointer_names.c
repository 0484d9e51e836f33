// An indirect call is named as the source spells it, also where the optimiser knows the target.
//
// RUN: %cc %s -o %t && %trace %t | FileCheck %s
// RUN: %cc -g %s -o %t && %trace %t | FileCheck %s

#include <stdlib.h>

typedef int Handler(int);

struct interface {
  int mtu;
  Handler* if_output;
  struct interface* next;
};

static int first(int value) { return value; }
static int second(int value) { return -value; }

static Handler* const handlers[] = {first, second};
static struct interface loopback = {1500, first, &loopback};

// CHECK-DAG: edge by_field -> first 1 via ifp->if_output at {{.*}}pointer_names.c:[[@LINE+1]]
static int by_field(struct interface* ifp) { return ifp->if_output(0); }

// CHECK-DAG: edge by_chain -> first 1 via ifp->next->if_output at
static int by_chain(struct interface* ifp) { return (*ifp->next->if_output)(0); }

// CHECK-DAG: edge by_global -> first 1 via loopback.if_output at
static int by_global(void) { return loopback.if_output(0); }

// CHECK-DAG: edge by_table -> first 1 via handlers[] at
// CHECK-DAG: edge by_table -> second 1 via handlers[] at
static int by_table(int index) { return handlers[index](0); }

// CHECK-DAG: edge by_parameter -> second 1 via cb at
// CHECK-DAG: edge by_parameter -> abs 1 via cb at
static int by_parameter(Handler* cb) { return cb(0); }

// CHECK-DAG: edge by_slot -> second 1 via *slot at
static int by_slot(Handler* const* slot) { return (**slot)(0); }

// The optimiser would make one call of these two.
static int by_either(int which, Handler* left, Handler* right) {
  // CHECK-DAG: edge by_either -> first 1 via left at {{.*}}:[[@LINE+1]]
  if (which) return left(0);
  // CHECK-DAG: edge by_either -> second 1 via right at {{.*}}:[[@LINE+1]]
  return right(0);
}

// Both calls have the position of the macro.
#define COMPOSE(outer, inner) outer(inner(0))
// CHECK-DAG: edge by_macro -> first 1 via after at
// CHECK-DAG: edge by_macro -> second 1 via before at
static int by_macro(Handler* after, Handler* before) { return COMPOSE(after, before); }

int main(void) {
  return by_field(&loopback) + by_chain(&loopback) + by_global() + by_table(0) + by_table(1) +
         by_parameter(second) + by_parameter(abs) + by_either(1, first, second) +
         by_either(0, first, second) + by_macro(first, second) + by_slot(&handlers[1]);
}
