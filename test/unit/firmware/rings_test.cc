#include <gmock/gmock.h>

#include <algorithm>
#include <thread>

#include "test/unit/firmware/board.h"

namespace calltape::firmware {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr uintptr_t kStack = 0x20008000;

TEST(FirmwareRing, OfAnySizeKeepsTheNewestEventsAndCountsTheRest) {
  for (const uint32_t bytes : {8, 15, 17, 63, 101, 519, 1001}) {
    Board board(1, bytes, 32, bytes % 4);
    for (int call = 0; call < 100; ++call) board.call(call % kFunctions);
    board.send();
    for (const std::string& output : {board.output, board.ram_image()}) {
      const Seen seen = Board::read(output);
      EXPECT_EQ(seen.events, bytes / 8);
      EXPECT_EQ(seen.catalog.lost_events, 200 - bytes / 8);
      ASSERT_EQ(seen.calls.size(), bytes / 16);
      if (bytes >= 16) {
        EXPECT_EQ(std::ranges::max(seen.calls, {}, &SeenCall::begin_ns).callee, "f3");
      }
    }
  }
}

TEST(FirmwareRing, SurvivesMemoryThatStartUpHasNotCleared) {
  for (const uint64_t garbage : {~uint64_t{0}, uint64_t{0xdeadbeef} << 32, uint64_t{0xdeadbeef}}) {
    Board board(1, 256);
    std::fill(board.memory.begin(), board.memory.end() - 1, garbage);
    for (int call = 0; call < 50; ++call) board.call(0);
    std::fill(board.memory.begin(), board.memory.end() - 1, 0);
    board.call(1);
    EXPECT_THAT(Board::read(board.ram_image()).calls, ElementsAre(SeenCall{"main", "", "f1", 0, 10}));
  }
}

TEST(FirmwareClock, IsUnwrappedOverALongIdleTimeThatTakesNoRoom) {
  Board board(1, 64, 8);
  board.ticks = 250;
  Board::enter(0, kStack);
  for (int tick = 0; tick < 100'000; ++tick) {
    board.ticks += 255;
    calltape_tick(0);
  }
  Board::exit(0, kStack);
  EXPECT_THAT(Board::read(board.ram_image()).calls, ElementsAre(SeenCall{"main", "", "f0", 0, 25'500'000}));
}

TEST(FirmwareClock, TakesASleepFromAnotherClockAndCountsItOnce) {
  constexpr int64_t kWeek = 7 * 86'400'000'000'000;
  Board board(1, 256, 16);
  Board::enter(0, kStack);
  board.ticks += kWeek;
  calltape_tick(kWeek);
  board.ticks += 1000;
  calltape_tick(900);
  Board::exit(0, kStack);
  EXPECT_THAT(Board::read(board.ram_image()).calls, ElementsAre(SeenCall{"main", "", "f0", 0, kWeek + 1000}));
}

TEST(FirmwareHook, CountsTheEventsOfAHandlerThatCannotBeMasked) {
  Board board(1, 256);
  board.call(0);
  board.in_clock = [&] {
    board.interrupt = 2;
    board.call(1);
    board.interrupt = 0;
  };
  board.call(2);
  const Seen seen = Board::read(board.ram_image());
  EXPECT_EQ(seen.calls.size(), 2);
  EXPECT_THAT(seen.catalog.problems,
              ElementsAre(HasSubstr("2 events are lost: a handler that cannot be masked")));
}

TEST(FirmwareHook, LeavesOutWhatThePortCalls) {
  Board board(1, 256);
  for (int call = 0; call < 2; ++call) {
    board.in_clock = [&] { board.call(1); };
    board.call(0);
  }
  const Seen seen = Board::read(board.ram_image());
  EXPECT_EQ(seen.calls.size(), 2);
  EXPECT_THAT(seen.catalog.problems, IsEmpty());
}

TEST(FirmwareEnd, IsNotedInAFaultInsideAHook) {
  Board board(1, 256);
  Board::enter(0, kStack);
  board.in_clock = [&] {
    calltape_fatal("bus error");
    board.print();
  };
  Board::enter(1, kStack - 16);
  const Seen seen = Board::read(board.output);
  EXPECT_EQ(seen.catalog.processes.at(0).ending.fatal_error, "bus error");
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"main", "", "f0", 0, -1}));
}

TEST(FirmwareSwitch, EndsCallsAndKeepsTrackOfTasksWhileOff) {
  Board board(1, 512);
  calltape_task_created(7, "worker");
  Board::enter(0, kStack);
  calltape_stop();
  board.call(1, kStack - 16);
  calltape_task_switch(7, 0);
  calltape_start();
  board.call(2);
  calltape_mark(std::string(70, 'x').c_str());
  const Seen seen = Board::read(board.ram_image());
  EXPECT_THAT(seen.calls,
              ElementsAre(SeenCall{"main", "", "f0", 0, -1}, SeenCall{"worker", "", "f2", 20, 30}));
  EXPECT_THAT(seen.marks, ElementsAre(std::string(64, 'x')));
  EXPECT_THAT(seen.catalog.problems, ElementsAre(HasSubstr("Recording was off")));
}

TEST(FirmwareTasks, AreScheduledAroundNestedInterrupts) {
  Board board(1, 1024);
  const auto at = [&](uint64_t ticks) { board.ticks = ticks; };
  calltape_task_created(7, "worker");
  at(10), calltape_interrupt_enter(0);
  at(20), calltape_interrupt_enter(5);
  at(30), calltape_interrupt_exit();
  at(40), calltape_task_switch(7, 1);
  at(50), calltape_interrupt_exit();
  at(60), calltape_task_switch(0, 0);
  const Seen seen = Board::read(board.ram_image());
  EXPECT_EQ(seen.schedules.at("main"), "0 running 10 interrupted 40 preempted 60 running");
  EXPECT_EQ(seen.schedules.at("interrupt 0"), "10 running 20 interrupted 30 running 50 blocked");
  EXPECT_EQ(seen.schedules.at("interrupt 5"), "20 running 30 blocked");
  EXPECT_EQ(seen.schedules.at("worker"), "50 running 60 blocked");
}

TEST(FirmwareTasks, GetTheirOwnThreadsWhenANumberIsUsedAgain) {
  Board board(1, 1024);
  for (const char* name : {"first", "second"}) {
    calltape_task_created(7, name);
    calltape_task_switch(7, 0);
    Board::enter(0, kStack);
    calltape_task_switch(0, 0);
    calltape_task_deleted(7);
  }
  EXPECT_THAT(Board::read(board.ram_image()).calls,
              ElementsAre(SeenCall{"first", "", "f0", 0, -1}, SeenCall{"second", "", "f0", 0, -1}));
}

TEST(FirmwareTasks, EndWhenTheyAreDeleted) {
  Board board(1, 1024);
  const auto at = [&](uint64_t ticks) { board.ticks = ticks; };
  Board::enter(0, kStack);
  calltape_task_switch(7, 0);
  Board::enter(1, kStack);
  calltape_task_switch(8, 0);
  Board::enter(2, kStack);
  at(10), calltape_task_deleted(7);
  at(20), calltape_task_deleted(8);
  at(30), calltape_task_switch(0, 0);
  at(40), calltape_task_deleted(7);
  at(100), calltape_exit(0);
  const Seen seen = Board::read(board.ram_image());
  EXPECT_THAT(seen.unfinished_at, ElementsAre(Pair("f0", 100), Pair("f1", 10), Pair("f2", 30)));
  for (const Thread& thread : seen.catalog.threads) EXPECT_EQ(thread.deleted, thread.name != "main");
}

TEST(FirmwareTasks, BeginOnlyWhenTheirStackIsInUse) {
  Board board(1, 1024);
  calltape_task_created(7, "worker");
  Board::enter(0, kStack);
  calltape_next_stack(reinterpret_cast<void*>(kStack - 512), reinterpret_cast<void*>(kStack - 256));
  calltape_task_switch(7, 0);
  board.call(1, kStack - 16);
  board.call(2, kStack - 256);
  const Seen seen = Board::read(board.ram_image());
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"main", "", "f0", 0, -1}, SeenCall{"main", "f0", "f1", 0, 10},
                                      SeenCall{"worker", "", "f2", 20, 30}));
  EXPECT_EQ(seen.schedules.at("worker"), "10 running");
}

TEST(FirmwareSend, LeavesOutItsOwnCallsAndRepeatsWhatFailed) {
  Board board(1, 1024);
  board.call(0);
  int writes = 0;
  board.in_output = [&] { return ++writes == 2 ? 5 : 0; };
  EXPECT_EQ(board.send(), 5);
  board.in_output = [&] {
    board.call(1);
    EXPECT_EQ(board.send(), -1);
    return 0;
  };
  EXPECT_EQ(board.send(), 0);
  board.send();
  const Seen seen = Board::read(board.output);
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"main", "", "f0", 0, 10}));
  EXPECT_THAT(seen.catalog.problems, IsEmpty());
}

TEST(FirmwareSend, BlamesTheRingForWhatWasOverwrittenWhileNobodyListened) {
  Board board(1, 256);
  board.in_output = [] { return 5; };
  EXPECT_EQ(board.send(), 5);
  for (int call = 0; call < 20; ++call) board.call(0);
  board.in_output = nullptr;
  board.send();
  const Seen seen = Board::read(board.output);
  EXPECT_FALSE(seen.catalog.damaged);
  EXPECT_THAT(seen.catalog.problems,
              ElementsAre(HasSubstr("8 events are lost: the firmware's ring was full")));
}

TEST(FirmwareSend, ThatIsJoinedLateCountsWhatCameBefore) {
  Board board(1, 256);
  for (int call = 0; call < 3; ++call) {
    board.output.clear();
    board.call(call);
    board.send();
  }
  const Seen seen = Board::read(board.output);
  EXPECT_THAT(seen.calls, ElementsAre(SeenCall{"main", "", "f2", 0, 10}));
  EXPECT_THAT(seen.catalog.problems, ElementsAre(HasSubstr("at least 4 events are lost")));
}

TEST(FirmwareSend, TakesAnotherProcessorsRingWhileThatRecords) {
  constexpr uint64_t kCalls = 200'000;
  Board board(2, 4099);
  std::atomic<bool> done = false;
  std::thread other([&] {
    Board::cpu = 1;
    for (uint64_t call = 0; call < kCalls; ++call) board.call(1);
    done = true;
  });
  for (int sends = 0; !done && sends < 2000; ++sends) {
    board.send();
    std::this_thread::yield();
  }
  other.join();
  board.send();
  const Seen seen = Board::read(board.output);
  EXPECT_FALSE(seen.catalog.damaged);
  EXPECT_EQ(seen.events + seen.catalog.lost_events, 2 * kCalls);
  EXPECT_EQ(std::ranges::count(seen.calls, "", &SeenCall::caller), seen.calls.size());
}

TEST(FirmwareLog, LosesOnlyTheBlockOfADamagedLine) {
  Board board(1, 4096);
  for (int call = 0; call < 128; ++call) board.call(0);
  board.print();
  board.output.insert(board.output.rfind("<calltape ", board.output.size() / 2) + 15, "link is up\n");
  const Seen seen = Board::read(board.output);
  EXPECT_EQ(seen.events, 256 - kMostRecordsInBlock);
  EXPECT_TRUE(seen.catalog.damaged);
  EXPECT_THAT(seen.catalog.problems,
              ElementsAre(HasSubstr("damaged or cut short, so counts may be too low: at least 64")));
}

TEST(FirmwareLog, GivesEachRunAProcess) {
  std::string log;
  for (const uint32_t function : {0, 1}) {
    Board board(1, 256);
    board.call(function);
    board.print();
    log += board.output + "reset\n";
  }
  const Seen seen = Board::read(log);
  EXPECT_EQ(seen.catalog.processes.size(), 2);
  EXPECT_EQ(seen.calls.size(), 2);
  EXPECT_THAT(seen.catalog.problems, IsEmpty());
}

TEST(FirmwareDump, ThatIsCutAnywhereSaysSo) {
  Board board(1, 1024);
  for (int call = 0; call < 40; ++call) board.call(0);
  board.send();
  for (size_t size = sizeof(BlockHead) + sizeof(Summary); size < board.output.size(); size += 37)
    EXPECT_THAT(Board::read(board.output.substr(0, size)).catalog.problems,
                testing::Contains(HasSubstr("cut short")));
}

TEST(FirmwareRamImage, ThatIsCorruptIsReadOrRefused) {
  Board board(2, 200);
  calltape_task_created(7, "worker");
  for (int call = 0; call < 9; ++call) {
    Board::cpu = call % 2;
    calltape_task_switch(call % 3 == 0 ? 7 : 0, 0);
    board.call(0);
  }
  int read = 0;
  for (size_t at = 3; at < board.ram_image().size(); at += 2) {
    std::string image = board.ram_image();
    image[at] = static_cast<char>(image[at] ^ (at * 37 | 1));
    try {
      EXPECT_LE(Board::read(image).events, 50);
      ++read;
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("another build|holds nothing|RAM image ends"));
    }
  }
  EXPECT_GT(read, 200);
}

}  // namespace
}  // namespace calltape::firmware
