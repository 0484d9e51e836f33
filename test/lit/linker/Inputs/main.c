#include "store.h"

static int add(int left, int right) { return left + right; }

int save(int key) {
  const store_item item = {key, 0.5};
  const volatile int result = store_put("a", item);  // No tail call, which would have no result.
  return result;
}

int main(void) {
  int sum = store_count();
  for (int key = 1; key <= 2; ++key) sum += save(key);
  sum += store_visit(add) + store_log("b") + store_version;
  return sum == 313 ? 0 : 1;
}
