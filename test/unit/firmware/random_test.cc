// Seeded runs of tasks that move between two processors, under nested interrupts and a slow output.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

#include "test/unit/firmware/board.h"

namespace calltape::firmware {
namespace {

constexpr uint32_t kTasks = 4;

class Simulation {
 public:
  Simulation(Board& board, uint32_t cpus, uint32_t seed) : board_(board), random_(seed), cpus_(cpus) {
    board.ticks = start_ = random_();
    for (uint32_t task = 1; task <= kTasks; ++task) calltape_task_created(task, task_name(task).c_str());
    for (uint32_t cpu = 0; cpu < cpus; ++cpu) {
      Board::cpu = cpu;
      calltape_task_switch(cpus_[cpu].task = cpu + 1, 0);
    }
  }

  void run(int steps) {
    const unsigned cpu = Board::cpu;
    for (int step = 0; step < steps; ++step) take_step();
    Board::cpu = cpu;
  }

  // The sender is a task without calls, and the first processor stays with it.
  void send(int steps_per_write) {
    Board::cpu = 0;
    while (!cpus_[0].interrupts.empty()) leave_interrupt(cpus_[0]);
    calltape_task_switch(99, 1);
    sending_ = true;
    board_.in_output = [&] {
      run(steps_per_write);
      return 0;
    };
    board_.send();
    sending_ = false;
    while (!cpus_[0].interrupts.empty()) leave_interrupt(cpus_[0]);
    calltape_task_switch(cpus_[0].task, 0);
  }

  std::vector<SeenCall> calls;
  uint64_t events = 0;

 private:
  struct Cpu {
    uint32_t task = 0;
    std::vector<uint32_t> interrupts;
  };

  static std::string task_name(uint32_t task) { return "worker " + std::to_string(task); }

  std::string thread_of(const Cpu& cpu) {
    if (cpu.interrupts.empty()) return task_name(cpu.task);
    return "interrupt " + std::to_string(cpu.interrupts.back()) +
           (cpus_.size() > 1 ? "/" + std::to_string(Board::cpu) : "");
  }

  // Stacks lie across the boundaries of the regions that records count in.
  static uintptr_t frame_of(const std::string& thread, size_t depth) {
    return 0x20000040 + (std::hash<std::string>()(thread) % 1024 << kRegionShift) - 32 * depth;
  }

  void pass_time() {
    // Sometimes none passes, as with a coarse clock.
    for (uint32_t waits = random_() % 50 == 0 ? 300 : random_() % 3; waits != 0; --waits) {
      board_.ticks += 1 + random_() % 1000;
      for (Board::cpu = 0; Board::cpu < cpus_.size(); ++Board::cpu) calltape_tick(0);
    }
  }

  void enter(const std::string& thread) {
    std::vector<size_t>& stack = stacks_[thread];
    const uint32_t function = random_() % kFunctions;
    Board::enter(function, frame_of(thread, stack.size()));
    calls.push_back({thread, stack.empty() ? "" : calls[stack.back()].callee, "f" + std::to_string(function),
                     static_cast<int64_t>(board_.ticks - start_), -1});
    stack.push_back(calls.size() - 1);
    ++events;
  }

  void exit(const std::string& thread) {
    std::vector<size_t>& stack = stacks_[thread];
    SeenCall& call = calls[stack.back()];
    stack.pop_back();
    Board::exit(call.callee[1] - '0', frame_of(thread, stack.size()));
    call.end_ns = static_cast<int64_t>(board_.ticks - start_);
    ++events;
  }

  void leave_interrupt(Cpu& cpu) {
    while (!stacks_[thread_of(cpu)].empty()) exit(thread_of(cpu));
    calltape_interrupt_exit();
    cpu.interrupts.pop_back();
  }

  void take_step() {
    pass_time();
    Board::cpu = random_() % cpus_.size();
    Cpu& cpu = cpus_[Board::cpu];
    const bool is_sender = sending_ && Board::cpu == 0;
    const uint32_t choice = random_() % 20;
    const uint32_t task = 1 + random_() % kTasks;
    if (choice == 0 && cpu.interrupts.size() < 3) {
      cpu.interrupts.push_back(2 * cpu.interrupts.size() + random_() % 2);
      calltape_interrupt_enter(cpu.interrupts.back());
    } else if (choice < 4 && !cpu.interrupts.empty()) {
      leave_interrupt(cpu);
    } else if (choice < 7) {
      if (!is_sender && std::ranges::count(cpus_, task, &Cpu::task) == 0)
        calltape_task_switch(cpu.task = task, 1);
    } else if (!is_sender || !cpu.interrupts.empty()) {
      const std::string thread = thread_of(cpu);
      stacks_[thread].size() > random_() % 8 ? exit(thread) : enter(thread);
    }
  }

  Board& board_;
  std::mt19937 random_;
  std::vector<Cpu> cpus_;
  std::map<std::string, std::vector<size_t>> stacks_;
  uint64_t start_;
  bool sending_ = false;
};

TEST(RandomFirmware, HasEveryCallWithItsThreadCallerAndTimes) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    const uint32_t cpus = 1 + seed % 2;
    Board board(cpus, 100'003, 11);
    Simulation simulation(board, cpus, seed);
    for (int sends = 0; sends < 5; ++sends) {
      simulation.run(300);
      simulation.send(5);
    }
    simulation.send(0);
    std::ranges::sort(simulation.calls);
    for (const std::string& output : {board.output, board.ram_image()}) {
      const Seen seen = Board::read(output);
      ASSERT_EQ(seen.calls, simulation.calls) << "seed " << seed;
      EXPECT_THAT(seen.catalog.problems, testing::IsEmpty());
    }
  }
}

TEST(RandomFirmware, CountsWhatSmallRingsLoseAndInventsNothing) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const uint32_t cpus = 1 + seed % 2;
    Board board(cpus, 801 + 37 * seed, 11);
    Simulation simulation(board, cpus, seed);
    // Times count from the first record that is kept.
    simulation.send(0);
    for (int sends = 0; sends < 8; ++sends) {
      simulation.run(sends % 2 == 0 ? 700 : 30);
      simulation.send(20);
    }
    simulation.send(0);
    const Seen seen = Board::read(board.output);
    EXPECT_GT(seen.catalog.lost_events, 0);
    EXPECT_GT(seen.calls.size(), 100);
    ASSERT_EQ(seen.events + seen.catalog.lost_events, simulation.events) << "seed " << seed;
    for (const SeenCall& call : seen.calls) {
      const auto is_true = [&](const SeenCall& real) {
        return real.begin_ns == call.begin_ns && real.thread == call.thread && real.callee == call.callee &&
               (call.caller.empty() || real.caller == call.caller) &&
               (call.end_ns == -1 || real.end_ns == call.end_ns);
      };
      ASSERT_TRUE(std::ranges::any_of(simulation.calls, is_true))
          << "seed " << seed << testing::PrintToString(call);
    }
  }
}

}  // namespace
}  // namespace calltape::firmware
