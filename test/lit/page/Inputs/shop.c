// More calls than the page's timeline keeps, one slow order, and text that must never become markup.
#include <calltape/calltape.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { kOrders = 3000, kSlowOrder = 1234, kItems = 50, kDepth = 20000 };

#define HOSTILE "</script><img src=x onerror=alert(1)><!--\"'&amp;@DATA@\x1b\xff"

static volatile int sink;
static const char kUnrelated[] = "far from any function";

static void price_item(int item) { sink += item; }
static void pay_by_card(void) { sink += 1; }
static void pay_in_cash(void) { sink += 2; }
static void (*const kPayments[])(void) = {pay_by_card, pay_by_card, pay_in_cash};

static void wait_for_stock(void) { usleep(300 * 1000); }

static int take_order(int id, const char* note) {
  // </script><img src=x onerror=alert(2)>
  for (int item = 0; item < kItems; ++item) price_item(item);
  if (id == kSlowOrder) wait_for_stock();
  kPayments[id % 3]();
  return 2 * id + (note == kUnrelated);
}

static void bottom(void) { sink += 3; }

static void descend(int levels) {
  levels > 0 ? descend(levels - 1) : bottom();
  sink += levels;
}

static void* work(void* unused) {
  calltape_thread_name("<b>worker</b>");
  descend(kDepth);
  return unused;
}

// The test gives it another name of this length.
static void renamed_in_the_binary(void) { sink += 4; }

int main(void) {
  calltape_mark(HOSTILE);
  calltape_counter(HOSTILE, INFINITY);
  for (int id = 0; id < kOrders; ++id) {
    sink += take_order(id, HOSTILE);
    calltape_counter("orders", id);
  }
  pthread_t worker;
  pthread_create(&worker, NULL, work, NULL);
  pthread_join(worker, NULL);
  renamed_in_the_binary();
  if (getenv("CRASH")) abort();
  return 0;
}
