// A packet stack in the style of lwIP: each layer finds the next through a table or a field of the interface.
#pragma once

#include <stdint.h>

enum Network { kArp, kIp, kNetworkCount };
enum Protocol { kIcmp, kUdp, kProtocolCount };
enum Port { kEchoPort, kLogPort, kPortCount };

struct Packet {
  struct Interface* interface;
  enum Network network;
  enum Protocol protocol;
  enum Port port;
  uint16_t checksum;
  uint8_t payload[64];
};

typedef void Handler(struct Packet* packet);

struct Interface {
  Handler* input;
  Handler* output;
  int sent;
  int logged;
};

// link.c
void interface_init(struct Interface* interface, int is_loopback);
Handler interface_receive;
Handler ethernet_input;
Handler ethernet_output;
Handler loopback_output;
Handler arp_input;

// ip.c
Handler ip_input;
Handler ip_output;
Handler ip_checksum;
Handler icmp_input;

// udp.c
Handler udp_input;
Handler echo_service;
Handler log_service;
