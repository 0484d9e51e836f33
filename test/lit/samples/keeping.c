// A tape has the samples and context switches from the times of its events, and no others.
//
// REQUIRES: once
// RUN: %cc -I%S/Inputs %s -o %t && rm -rf %t.dir && mkdir %t.dir && cd %t.dir
// DEFINE: %{packets} = protoc --decode=calltape.proto.Tape -I%source_dir/proto calltape.proto < calltape.tape
//
// RUN: %calltape record --ring 128K -- %t && %cpu calltape.tape | %exactly %s --check-prefix=RING
// RUN: %{packets} | grep -c 'step:' | FileCheck %s --check-prefix=FEW
// RUN: %{packets} | grep -c 'changes: BLOCKS' | FileCheck %s --check-prefix=NO-NAPS
// RING: last 1
// FEW: {{^[1-3]?[0-9][0-9]$}}
// NO-NAPS: {{^1?[0-9]$}}
//
// RUN: %calltape record --slow 'slow>5ms' -- %t && %cpu calltape.tape | %exactly %s --check-prefix=SLOW
// RUN: %{packets} | grep -c 'step:' | FileCheck %s --check-prefix=FEW
// RUN: %{packets} | grep changes: | tail -1 | FileCheck %s --check-prefix=ENDS
// SLOW: slow 1
// ENDS: UNKNOWN
//
// RUN: %calltape record -- %t snapshot && %cpu calltape.snapshot-1.tape | grep -v 'chatter\|tiny' | %exactly %s --check-prefix=SO-FAR
// RUN: %calltape record --ring 64M -- %t snapshot && %cpu calltape.snapshot-2.tape | grep -v 'chatter\|tiny' | %exactly %s --check-prefix=SO-FAR
// SO-FAR: first 1
// SO-FAR: slow 1
//
// RUN: %calltape record --start-at slow --stop-at chatter -- %t && %cpu calltape.tape | %exactly %s --check-prefix=SLOW
// RUN: %calltape record --start-at last -- %t && %cpu calltape.tape | %exactly %s --check-prefix=RING
// RUN: %calltape record --off -- %t && %{packets} | grep -c 'step:\|changes:' | FileCheck %s --check-prefix=ALMOST-NONE
// ALMOST-NONE: {{^[0-9]?[0-9]$}}

#include <calltape/calltape.h>
#include <unistd.h>

#include "burn.h"

static void tiny(void) {}
static void chatter(void) { REPEAT(20000) tiny(); }
static void slow(void) { BURN(20); }
static void last(void) { BURN(20); }

static void first(void) {
  BURN(100);
  REPEAT(30) usleep(100);
}

int main(int argc, char** argv) {
  first();
  chatter();
  slow();
  chatter();
  if (argc > 1) calltape_snapshot(NULL);
  last();
  return 0;
}
