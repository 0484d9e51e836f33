// Code that the tests build without calltape.
#pragma once

typedef void (*Callback)(void);

// Calls `body`, which calls bail_out(), and then `handler`: from the same frame, or from a much deeper one.
void protect(Callback body, Callback handler, int deeper);
void bail_out(void);

// Calls each of a list that ends with null, `rounds` times, in turn from a shallow frame and a deep one.
void event_loop(const Callback* callbacks, int rounds);

void do_nothing(void);
