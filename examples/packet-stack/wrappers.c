// Tracing with `ld --wrap`: one counting wrapper for each handler. Prints "name count" lines at exit.
#include <stdio.h>

#include "stack.h"

#define WRAP(name)                                                  \
  Handler __real_##name;                                            \
  static int name##_calls;                                          \
  __attribute__((used)) void __wrap_##name(struct Packet* packet) { \
    ++name##_calls;                                                 \
    __real_##name(packet);                                          \
  }                                                                 \
  __attribute__((destructor)) static void report_##name(void) {     \
    fprintf(stderr, #name " %d\n", name##_calls);                   \
  }

WRAP(interface_receive)
WRAP(ethernet_input)
WRAP(arp_input)
WRAP(ip_input)
WRAP(ip_checksum)
WRAP(icmp_input)
WRAP(udp_input)
WRAP(echo_service)
WRAP(log_service)
WRAP(ip_output)
WRAP(ethernet_output)
WRAP(loopback_output)
