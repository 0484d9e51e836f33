// A wrong rule is refused before the program starts, and one that found nothing says why at the end.
//
// REQUIRES: once
// RUN: %cxx %s -o %t
// RUN: rm -f %t.log
// RUN: for options in --slow=handle '--slow=>5ms' '--slow=handle>5' '--slow=handle>soon' --worst=3 --ring=4K \
// RUN:   --only=a,b; do not %calltape record $options -- %t 2>> %t.log | count 0; done
// RUN: %calltape record -o %t.tape --slow 'hadnle>5ms' --slow 'unused>5ms' --slow 'handle>1min' \
// RUN:   --slow 'Key::operator>>1ms' --slow '*twice<int>(int)>1ms' -- %t 2>> %t.log
// RUN: %calltape record -o %t.tape --only handle --only 'Key::*' --skip absent -- %t 2>> %t.log
// RUN: %summary %t.tape >> %t.log
// RUN: %calltape record -o %t.tape --off -- %t 2>> %t.log
// RUN: %calltape record -o %t.tape --start-at unused -- %t 2>> %t.log
// RUN: %calltape record -o %t.tape --start-at handle --stop-at twice -- %t && %summary %t.tape >> %t.log
// RUN: FileCheck %s < %t.log
//
// CHECK:      --slow: 'handle' is not a rule
// CHECK:      --slow: '>5ms' is not a rule
// CHECK:      --slow: in 'handle>5', '5' is not a duration
// CHECK:      --slow: in 'handle>soon', 'soon' is not a duration
// CHECK:      --worst and --slow-size need --slow
// CHECK:      --ring: '4K' is too small
// CHECK:      --only: 'a,b' has a comma
// CHECK:      --slow 'unused>5ms': no call of such a function was seen
// CHECK-NEXT: --slow 'handle>1min': no call took longer; the slowest of 1 took {{[0-9.]+ m?s}}
// CHECK-NEXT: --slow 'Key::operator>>1ms': 1 of 1 call took longer
// CHECK-NEXT: --slow '*twice<int>(int)>1ms': 1 of 1 call took longer
// CHECK-NEXT: --slow 'hadnle>5ms' matched no traced function; did you mean handle?
// CHECK-NEXT: --skip 'absent' matched no traced function
// CHECK-NEXT: calls Key::operator>
// CHECK-NEXT: calls handle
// CHECK-NEXT: events
// CHECK:      nothing was recorded: recording was off
// CHECK-NEXT: nothing was recorded: no function of --start-at was called
// CHECK-NEXT: calls handle
// CHECK-NEXT: calls {{.*}}twice
// CHECK-NEXT: events

#include <unistd.h>

#include <cstdio>

struct Key {
  bool operator>(const Key& other) const;
};
bool Key::operator>(const Key& /*other*/) const { return usleep(2000) == 0; }

template <typename T>
[[gnu::noinline]] T twice(T value) {
  return usleep(2000) + 2 * value;
}

void unused() {}
int handle() { return usleep(2000) + 1; }

int main() {
  const int first = twice(handle());
  std::printf("%d %d\n", first, static_cast<int>(Key() > Key()));
}
