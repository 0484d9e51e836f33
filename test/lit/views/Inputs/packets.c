// A little of everything that the views show: repeats, recursion, pointers, a callback and one slow call.
#include <stdlib.h>
#include <unistd.h>

volatile int sink;

void checksum(void) { sink++; }
void never_called(void) { sink++; }

void tcp_input(void) {
  checksum();
  sink++;
}
void udp_input(void) { sink++; }

void (*volatile handlers[])(void) = {tcp_input, udp_input};
int (*volatile pause_for)(useconds_t) = usleep;

void ip_input(int protocol) {
  handlers[protocol]();
  sink++;
}

void descend(int levels) {
  if (levels > 1) descend(levels - 1);
  sink++;
}

int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

void sort_ports(void) {
  int ports[] = {443, 80};
  qsort(ports, 2, sizeof *ports, compare);
  sink += ports[0];
}

void flush(void) {
  pause_for(20000);
  sink++;
}

int main(int argc, char** argv) {
  for (int i = 0; i < 1000; i++) ip_input(0);
  sort_ports();
  for (int i = 0; i < 200; i++) ip_input(i % 2);
  descend(argc > 1 ? atoi(argv[1]) : 3);
  flush();
  return 0;
}
