// Has a function of the same name as one in suggest_rules.cc, which is called once.
extern volatile int sink;

static void twin() { sink = 1; }

void call_cold_twin() {
  twin();
  sink = 2;
}

void far_away() { sink = 3; }
