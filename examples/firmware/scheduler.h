// Tasks that take turns of a millisecond. main() is one of them.
#pragma once

#include <stdint.h>

void start_task(const char* name, void (*body)(void));
void start_scheduler(void);
void sleep_for(uint32_t milliseconds);
int running_tasks(void);
