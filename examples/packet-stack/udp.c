#include "stack.h"

static Handler* const kServices[kPortCount] = {[kEchoPort] = echo_service, [kLogPort] = log_service};

void udp_input(struct Packet* packet) { kServices[packet->port](packet); }

void echo_service(struct Packet* packet) { ip_output(packet); }

void log_service(struct Packet* packet) { ++packet->interface->logged; }
