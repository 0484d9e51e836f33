// What the views and exports make of samples.
//
// REQUIRES: once
// RUN: rm -rf %t.dir && mkdir %t.dir && cd %t.dir
// RUN: %plain_cc -shared -fPIC %S/Inputs/vendor.c -o %t.so
// RUN: %calltape cc --values serve %compiler %opt -I%S/Inputs %s %t.so -o %t && %calltape record -- %t 30
//
// RUN: %calltape report --sort cpu | FileCheck %s --check-prefix=REPORT --implicit-check-not=__calltape
// REPORT: calls of 8 functions, {{.*}} in all, {{.*}} ms of CPU time
// REPORT: calls total self self% cpu cpu% median p99 max function
// REPORT-DAG: {{^ *}}- - - - {{[0-9.]+ ms [0-9.]+%}} - - - vendor_inner (untraced)
// REPORT-DAG: {{^ *}}1 {{.*}} ms {{[0-9.]+%}} - - {{.*}} nap
// REPORT: cpu is time in the function's own code, from {{[0-9,]+}} samples. Hooks took {{[1-9][0-9].*}} ms more.
//
// Sampling changes no other figure.
// RUN: %python %S/Inputs/without_samples.py calltape.tape bare.tape
// RUN: %calltape export --format callgrind -o - calltape.tape > all && %calltape export --format callgrind -o - bare.tape | diff - all
// RUN: %calltape export --format folded --weight wall -o - calltape.tape | sort > all
// RUN: %calltape export --format folded -o - bare.tape | sort | diff - all
// RUN: not %calltape report --sort cpu bare.tape 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: not %calltape export --weight cpu bare.tape 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: {{--sort|--weight}} cpu needs CPU samples, and the tape was made without
//
// DEFINE: %{cpu} = %cpu calltape.tape
// RUN: %{cpu} --function serve | %exactly %s --check-prefix=FUNCTION
// FUNCTION: parse 1
// FUNCTION: vendor_inner untraced
// RUN: %{cpu} --function vendor_work 2>&1 | %exactly %s --check-prefix=VENDOR
// RUN: %{cpu} --where id=2 | %exactly %s --check-prefix=VENDOR
// VENDOR: vendor_inner untraced
// RUN: %{cpu} --function serve --no-library --hide parse | %exactly %s --check-prefix=SERVE
// RUN: %{cpu} --function serve --depth 1 | %exactly %s --check-prefix=SERVE
// SERVE: serve 2
// RUN: %{cpu} --function chatter --min-time 30ms | %exactly %s --check-prefix=LONG
// LONG: chatter 1
// RUN: %calltape replay --json --function parse | %python -c 'import json, sys; \
// RUN:   call = json.load(sys.stdin)["threads"][0]["calls"][0]; \
// RUN:   print(call["begin_ns"], "ns..", call["begin_ns"] + call["duration_ns"], "ns", sep="")' > range
// RUN: %{cpu} --time $(cat range) | %exactly %s --check-prefix=TIME
// TIME: parse 1
//
// RUN: %calltape export -o - --format folded | FileCheck %s --check-prefix=FOLDED --implicit-check-not='nap {{[0-9]{8}$}}'
// FOLDED: main;serve;vendor_work;vendor_inner {{[0-9]{8}$}}
// RUN: %calltape export -o run.pb.gz && pprof -top run.pb.gz | FileCheck %s --check-prefix=PPROF
// RUN: pprof -top -sample_index=calls -nodefraction=0 run.pb.gz | FileCheck %s --check-prefix=PPROF-CALLS
// PPROF: Type: cpu
// PPROF: vendor_inner
// PPROF-CALLS: {{^ *}}2 {{.*}} serve
// RUN: %calltape export -o gmon.out && gprof -b -p %t gmon.out | FileCheck %s --check-prefix=GPROF
// GPROF-DAG: {{^ *[1-9][0-9]\.[0-9]+ .* 2 .*}} serve
// GPROF-DAG: {{^ *0\.[0-9]+ .* 1 .*}} nap
// RUN: %calltape export -o gmon.out --weight wall && gprof -b -p %t gmon.out | FileCheck %s --check-prefix=WALL
// WALL: {{^ *[1-9][0-9]?\.[0-9]+ .* 1 .*}} nap
// RUN: not %calltape export -o run.dot --weight cpu 2>&1 | FileCheck %s --check-prefix=FORMAT
// FORMAT: --weight is only for the formats html, pprof, folded and gmon
// RUN: %if chromium %{ %calltape export && env PYTHONPATH=%S/../page/Inputs %python -B %S/Inputs/use_page.py %}
//
// RUN: %calltape record -o slower.tape -- %t 200 && %calltape diff calltape.tape slower.tape | FileCheck %s --check-prefix=DIFF
// DIFF: Changed CPU times
// DIFF-NEXT: A B change noise function
// DIFF-NEXT: vendor_inner (untraced)
// DIFF-NOT: chatter
// DIFF: The call sequences part
//
// A handful of samples is not shown unless it is asked for.
// RUN: %calltape record --sample-rate 60 -- %t 30
// RUN: %calltape report | not grep -e cpu -e untraced
// RUN: %calltape report --sort cpu | grep -q 'cpu%'
// RUN: %calltape export -o - --format folded 2>&1 | FileCheck %s --check-prefix=FEW
// FEW-DAG: This shows wall time, since there are too few samples
// FEW-DAG: main;nap {{[0-9]{8,}$}}

#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

void vendor_work(int milliseconds);

static int vendor_ms;

static void parse(void) { BURN(30); }
static void serve(int id) { id == 1 ? parse() : vendor_work(vendor_ms); }
static void nap(void) { usleep(100000); }
static void tiny(void) {}
static void batch(void) { REPEAT(20000) tiny(); }
static void rest(void) { SPIN(20000); }
static void chatter(void) { BURN_WITH(60, (batch(), rest())); }

int main(int argc, char** argv) {
  vendor_ms = atoi(argv[1]);
  serve(1);
  serve(2);
  nap();
  chatter();
  return 0;
}
