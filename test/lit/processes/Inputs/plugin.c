// Built with several values of PLUGIN. They have one length, so the builds have the same layout.

#ifndef PLUGIN
#define PLUGIN one
#endif
#define JOIN(prefix, name) prefix##_##name
#define NAMED(prefix, name) JOIN(prefix, name)

static void NAMED(PLUGIN, helper)(void) {}
static void NAMED(PLUGIN, work)(void) { NAMED(PLUGIN, helper)(); }

void (*entry)(void) = NAMED(PLUGIN, work);
