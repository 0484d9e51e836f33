#include "stack.h"

static Handler* const kProtocols[kProtocolCount] = {[kIcmp] = icmp_input, [kUdp] = udp_input};

void ip_checksum(struct Packet* packet) {
  uint32_t sum = 0;
  for (unsigned i = 0; i < sizeof packet->payload; i += 2)
    sum += packet->payload[i] << 8 | packet->payload[i + 1];
  packet->checksum = ~(sum + (sum >> 16));
}

void ip_input(struct Packet* packet) {
  ip_checksum(packet);
  kProtocols[packet->protocol](packet);
}

void ip_output(struct Packet* packet) {
  ip_checksum(packet);
  packet->interface->output(packet);
}

void icmp_input(struct Packet* packet) {
  packet->payload[0] = 0;  // An echo request becomes an echo reply.
  ip_output(packet);
}
