// Sends 64 KiB from a TCP client to a server in the same process, through an interface whose wire is a loop.
#include <stdio.h>

#include "lwip/init.h"
#include "lwip/ip4.h"
#include "lwip/tcp.h"
#include "lwip/timeouts.h"

enum { kPort = 7000, kBytes = 65536, kWireSlots = 64, kStepMilliseconds = 50, kLongestRun = 60000 };

static struct pbuf* wire[kWireSlots];
static unsigned packets_sent, packets_delivered;
static unsigned bytes_written, bytes_received;
static int closed;
static u32_t now;

// A simulated clock gives the same counts in every run.
u32_t sys_now(void) { return now; }

static err_t wire_output(struct netif* netif, struct pbuf* packet, const ip4_addr_t* next_hop) {
  (void)netif, (void)next_hop;
  if (packets_sent - packets_delivered == kWireSlots) return ERR_MEM;
  struct pbuf* copy = pbuf_clone(PBUF_RAW, PBUF_RAM, packet);
  if (copy == NULL) return ERR_MEM;
  wire[packets_sent++ % kWireSlots] = copy;
  return ERR_OK;
}

static err_t wire_init(struct netif* netif) {
  netif->output = wire_output;
  netif->mtu = 1500;
  return ERR_OK;
}

static void wire_deliver(struct netif* netif) {
  while (packets_delivered != packets_sent) netif->input(wire[packets_delivered++ % kWireSlots], netif);
}

static err_t server_receive(void* unused, struct tcp_pcb* pcb, struct pbuf* data, err_t error) {
  (void)unused, (void)error;
  if (data == NULL) {
    closed = 1;
    return tcp_close(pcb);
  }
  bytes_received += data->tot_len;
  tcp_recved(pcb, data->tot_len);
  pbuf_free(data);
  return ERR_OK;
}

static err_t server_accept(void* unused, struct tcp_pcb* pcb, err_t error) {
  (void)unused;
  tcp_recv(pcb, server_receive);
  return error;
}

static err_t client_sent(void* unused, struct tcp_pcb* pcb, u16_t acknowledged) {
  (void)unused, (void)acknowledged;
  static const char block[TCP_MSS];
  while (bytes_written < kBytes && tcp_write(pcb, block, sizeof block, 0) == ERR_OK)
    bytes_written += sizeof block;
  if (bytes_written < kBytes) return ERR_OK;
  tcp_sent(pcb, NULL);
  return tcp_close(pcb);
}

static err_t client_connected(void* unused, struct tcp_pcb* pcb, err_t error) {
  (void)error;
  tcp_sent(pcb, client_sent);
  return client_sent(unused, pcb, 0);
}

int main(void) {
  static struct netif netif;
  const ip4_addr_t address = IPADDR4_INIT_BYTES(10, 0, 0, 1);
  const ip4_addr_t mask = IPADDR4_INIT_BYTES(255, 255, 255, 0);
  lwip_init();
  netif_add(&netif, &address, &mask, NULL, NULL, wire_init, ip4_input);
  netif_set_link_up(&netif);
  netif_set_up(&netif);

  struct tcp_pcb* server = tcp_new();
  tcp_bind(server, &address, kPort);
  tcp_accept(tcp_listen(server), server_accept);
  tcp_connect(tcp_new(), &address, kPort, client_connected);

  for (; now < kLongestRun && (!closed || now < 1000); now += kStepMilliseconds) {
    wire_deliver(&netif);
    sys_check_timeouts();
  }
  printf("%u bytes in %u packets\n", bytes_received, packets_sent);
  return closed && bytes_received == kBytes ? 0 : 1;
}
