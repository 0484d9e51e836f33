// Recording starts and stops when chosen functions are called.
//
// RUN: %cc %s -o %t %if native %{ && %compiler %S/Inputs/read_only_code.c -o %t.read-only %}
//
// RUN: %alone CALLTAPE_STOP=fail %t && %edges %t.tape | %exactly %s --check-prefix=STOP
// STOP: request -> fail 1
// STOP: (none) -> main 1
// STOP: main -> request 101
// STOP: main -> retry 1
// STOP: request -> work 100
// STOP: problem Recording was off for some of the run{{.*}}
//
// RUN: %calltape record --start-at retry -o %t.tape -- %run %t && %edges %t.tape | %exactly %s --check-prefix=START
// START: request -> fail 9
// START: main -> request 950
// START: main -> retry 10
// START: request -> work 941
// START: problem Recording was off for some of the run{{.*}}
//
// DEFINE: %{both} = CALLTAPE_START=retry CALLTAPE_STOP=fail
// RUN: %alone %{both} %t && %edges --any-caller request --any-caller retry %t.tape | %exactly %s --check-prefix=BOTH
// RUN: %alone %{both} %if native %{%t.read-only%} %t
// RUN: %edges --any-caller request --any-caller retry %t.tape | %exactly %s --check-prefix=BOTH
// BOTH: request -> fail 9
// BOTH: * -> request 509
// BOTH: * -> retry 10
// BOTH: request -> work 500
// BOTH: problem Recording was off for some of the run{{.*}}

static volatile int sink;

static void work(void) { ++sink; }
static void fail(void) { ++sink; }
static void retry(void) { ++sink; }

static void request(int number) {
  if (number != 0 && number % 100 == 0) {
    fail();
  } else {
    work();
  }
  ++sink;
}

int main(void) {
  for (int number = 0; number < 1000; ++number) {
    if (number % 100 == 50) retry();
    request(number);
  }
}
