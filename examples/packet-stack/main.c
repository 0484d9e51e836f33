// Feeds the stack 100 rounds of five packets.
#include <stdio.h>

#include "stack.h"

int main(void) {
  struct Interface ethernet;
  struct Interface loopback;
  interface_init(&ethernet, 0);
  interface_init(&loopback, 1);

  for (int round = 0; round < 100; ++round) {
    struct Packet packets[] = {
        {.interface = &ethernet, .network = kArp},
        {.interface = &ethernet, .network = kIp, .protocol = kIcmp, .payload = {8, round}},
        {.interface = &ethernet, .network = kIp, .protocol = kUdp, .port = kEchoPort, .payload = "hello"},
        {.interface = &ethernet, .network = kIp, .protocol = kUdp, .port = kLogPort, .payload = "started"},
        {.interface = &loopback, .network = kIp, .protocol = kUdp, .port = kEchoPort, .payload = "note"},
    };
    for (unsigned i = 0; i < sizeof packets / sizeof *packets; ++i) interface_receive(&packets[i]);
  }
  printf("sent %d, logged %d\n", ethernet.sent + loopback.sent, ethernet.logged + loopback.logged);
  return 0;
}
