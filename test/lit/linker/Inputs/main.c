#include "store.h"

static int add(int left, int right) { return left + right; }

// Would end in a tail call.
int save(int key) {
  const store_item item = {key, 0.5};
  return store_put("a", item);
}

int main(void) {
  int sum = store_count();
  for (int key = 1; key <= 2; ++key) sum += save(key);
  sum += store_visit(add) + store_log("b") + store_version;
  return sum == 313 ? 0 : 1;
}
