#include "stack.h"

static Handler* const kNetworks[kNetworkCount] = {[kArp] = arp_input, [kIp] = ip_input};

void interface_init(struct Interface* interface, int is_loopback) {
  *interface = (struct Interface){
      .input = is_loopback ? ip_input : ethernet_input,
      .output = is_loopback ? loopback_output : ethernet_output,
  };
}

void interface_receive(struct Packet* packet) { packet->interface->input(packet); }

void ethernet_input(struct Packet* packet) { kNetworks[packet->network](packet); }

void ethernet_output(struct Packet* packet) { ++packet->interface->sent; }

// What is sent here comes straight back, for the log.
void loopback_output(struct Packet* packet) {
  ++packet->interface->sent;
  packet->port = kLogPort;
  ip_input(packet);
}

void arp_input(struct Packet* packet) { packet->interface->output(packet); }
