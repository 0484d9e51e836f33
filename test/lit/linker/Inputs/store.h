// A vendor's library. Its archive has the members store.o and checksum.o.
#ifndef STORE_H
#define STORE_H

typedef struct {
  int key;
  double weight;
} store_item;

int store_put(const char* name, store_item item);
int store_count(void);
int store_visit(int (*visitor)(int, int));
int store_log(const char* format, ...);
unsigned checksum(const char* text);

extern int store_version;

#endif
