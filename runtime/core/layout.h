// Numbers that the assembly hooks share with the C++ code, which asserts that its structures agree.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): the assembler reads these.
#define CALLTAPE_CHUNK_BYTES 65536
// About how many instructions of loops and copies may go by between two stamps. Their time can go to a longer
// loop that follows, so more would put a loop of 10 us out by over 5%.
#define CALLTAPE_BUDGET 1024

#define CALLTAPE_VALUE_TAG 6
#define CALLTAPE_WORK_NOTE 47

#define CALLTAPE_RING_POSITION 0
#define CALLTAPE_RING_STAMP_MASK 8
#define CALLTAPE_RING_PACE 12
#define CALLTAPE_RING_BUDGET 16
#define CALLTAPE_RING_GATE 24

#define CALLTAPE_THREAD_RING 0
#define CALLTAPE_THREAD_LAST_OUT 8

#define CALLTAPE_MODULE_BIAS 0
#define CALLTAPE_MODULE_SWITCHES 8
#define CALLTAPE_MODULE_MODE 16
#define CALLTAPE_MODULE_EMULATED_PID 20

#define CALLTAPE_MODE_ON 1
#define CALLTAPE_MODE_ASLEEP 2
#define CALLTAPE_MODE_ENDED 3

#define CALLTAPE_SWITCH_SHIFT 3
#define CALLTAPE_SITE_OFF 1
#define CALLTAPE_SITE_STARTS 2
#define CALLTAPE_SITE_STOPS 4
#define CALLTAPE_SITE_WATCHED 8

#define CALLTAPE_TARGETS_MASK 0
#define CALLTAPE_TARGETS_BUCKETS 8
#define CALLTAPE_TARGET_NEXT 0
#define CALLTAPE_TARGET_ADDRESS 8
#define CALLTAPE_TARGET_WORD 16
#define CALLTAPE_TARGET_HASH_SHIFT 4

#define CALLTAPE_OP_EVENT 0
#define CALLTAPE_OP_STAMPED 1
#define CALLTAPE_OP_OUT 2
#define CALLTAPE_OP_CHECKED_OUT 3
#define CALLTAPE_OP_INDIRECT 4
#define CALLTAPE_OP_CHARGE 5
#define CALLTAPE_OP_PUT 6
#define CALLTAPE_OP_NEW_TARGET 7
#define CALLTAPE_OP_VALUE 8
#define CALLTAPE_OP_MEMORY 9
// NOLINTEND(modernize-macro-to-enum)
