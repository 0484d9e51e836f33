// TCP over IPv4 in one thread, as on a microcontroller without an operating system.
#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_ARP 0
#define LWIP_ICMP 0
#define LWIP_UDP 0
#define LWIP_STATS 0
#define IP_FRAG 0
#define IP_REASSEMBLY 0
#define MEM_ALIGNMENT 8
#define MEM_SIZE 32768
#define TCP_MSS 1024
