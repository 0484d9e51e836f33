// REQUIRES: sampling
// RUN: %cc %s -o %t
// RUN: %calltape record --sample-rate 997 -o %t.tape -- %t
//
// RUN: %calltape replay %t.tape --function nap --library-calls | FileCheck %s --check-prefix=REPLAY
// REPLAY:      nap {{.*}}[{{.*}} on the CPU, {{[0-9.]+}} ms blocked
// REPLAY-NEXT:   usleep {{.*}}[{{.*}} on the CPU, {{[0-9.]+}} ms blocked
// RUN: %calltape replay %t.tape --function nap --json | FileCheck %s --check-prefix=JSON
// JSON: "name":"nap"{{.*}}"off_cpu":{"blocked_ns":{{([0-9]{8,})}},"preempted_ns":
//
// RUN: %calltape explain %t.tape handle --top 1 | FileCheck %s --check-prefix=EXPLAIN
// EXPLAIN: handle took
// EXPLAIN: on the CPU, {{[0-9.]+}} ms blocked
// EXPLAIN: nap: new, 1 call; blocked for {{[0-9.]+}} ms; mostly in usleep
//
// RUN: %calltape export --format chrome -o - %t.tape | FileCheck %s --check-prefix=CHROME
// CHROME: "name":"thread_name","args":{"name":"{{.*}} off the CPU"}
// CHROME: "ph":"X","cat":"off_cpu","name":"blocked","dur":{{([0-9]{5,})}}.
// RUN: %calltape export --format perfetto -o - %t.tape | grep -a 'off the CPU' > /dev/null
// RUN: %calltape export --format html -o - %t.tape | grep '"blocked":{"columns"' > /dev/null
//
// RUN: rm -rf %t.ctf && %calltape export --format ctf -o %t.ctf %t.tape
// RUN: babeltrace2 %t.ctf | FileCheck %s --check-prefix=CTF
// CTF: func_entry: {{.*}} vtid = [[TID:[0-9]+]], {{.*}} name = "nap"
// CTF: sched_switch: { cpu_id = {{[0-9]+}} }, { {{.*}} prev_tid = [[TID]], prev_prio = 0, prev_state = 1,
// CTF: sched_switch: {{.*}} next_tid = [[TID]],
// CTF: func_exit:
#include <unistd.h>

static volatile int work;

static int nap(void) { return usleep(80000) + 1; }

static void handle(int request) { work += request == 7 ? nap() : 1; }

int main(void) {
  for (int request = 0; request < 20; ++request) handle(request);
  return 0;
}
