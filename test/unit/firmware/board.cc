#include "test/unit/firmware/board.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "runtime/core/portable_hooks.h"
#include "tools/calls/trace.h"
#include "tools/firmware/convert.h"
#include "tools/firmware/program.h"

// Firmware's is constant.
CalltapeSetup changing_setup asm("calltape_setup");

namespace calltape::firmware {
namespace {

constexpr uint64_t kGuard = 0x5555'5555'5555'5555;
Board* board = nullptr;

// Half of the functions are in flash and half in RAM.
uint32_t address_of(uint32_t function) {
  return (function % 2 == 0 ? 0x08000000 : 0x90000000) + 0x100 * function;
}

Program test_program() {
  std::string records;
  for (uint32_t function = 0; function < kFunctions; ++function) {
    for (const abi::SiteKind kind : {abi::SiteKind::kEnter, abi::SiteKind::kExit}) {
      const auto code = static_cast<int32_t>(address_of(function));
      const abi::SiteRecord record{
          40, kind, 0, abi::kVersion, function + 1, 1, code, code + 4 * static_cast<int>(kind), 0, 0, 0};
      records.append(reinterpret_cast<const char*>(&record), sizeof record);
      records += "f" + std::to_string(function) + std::string("\0a.c\0\0", 6);
    }
  }
  Program program;
  program.path = "test.elf";
  program.set_records(records, "");
  return program;
}

struct Collector final : CallSink {
  explicit Collector(Seen& into, const Catalog& names) : seen(into), catalog(names) {}

  void open(const Call& /*call*/) override {}
  void close(const Call& call) override {
    if (!call.is_new()) return;
    if (call.end == Call::End::kUnfinished)
      seen.unfinished_at[catalog.functions[call.function].name] = call.end_ns;
    seen.calls.push_back({catalog.threads[call.thread].name,
                          call.caller != kNone ? catalog.functions[call.caller].name : "",
                          catalog.functions[call.function].name, call.begin_ns,
                          call.end == Call::End::kReturned ? call.end_ns : -1});
  }
  void mark(ThreadId /*thread*/, int64_t /*time_ns*/, std::string_view text) override {
    seen.marks.emplace_back(text);
  }

  Seen& seen;
  const Catalog& catalog;
};

}  // namespace

thread_local unsigned Board::cpu = 0;

void PrintTo(const SeenCall& call, std::ostream* out) {
  *out << call.thread << ": " << call.caller << " -> " << call.callee << " " << call.begin_ns << ".."
       << call.end_ns;
}

Board::Board(uint32_t cpus, uint32_t ring_bytes, unsigned bits, uint32_t names)
    : clock_bits(bits), memory(CALLTAPE_MEMORY_WORDS(cpus, ring_bytes, names)) {
  memory.push_back(kGuard);
  changing_setup = {memory.data(), cpus, ring_bytes / 8, names};
  cpu = 0;
  board = this;
}

Board::~Board() { EXPECT_EQ(memory.back(), kGuard); }

void Board::enter(uint32_t function, uintptr_t frame) { __calltape_event(address_of(function) + 4, frame); }

void Board::exit(uint32_t function, uintptr_t frame) { __calltape_event(address_of(function) + 8, frame); }

void Board::call(uint32_t function, uintptr_t frame) {
  enter(function, frame);
  ticks += 10;
  exit(function, frame);
  ticks += 10;
}

int Board::send() {
  return calltape_send(
      [](void* /*context*/, const void* bytes, size_t size) {
        const int error = board->in_output ? board->in_output() : 0;
        if (error == 0) board->output.append(static_cast<const char*>(bytes), size);
        return error;
      },
      nullptr);
}

void Board::print() {
  EXPECT_EQ(calltape_print([](const char* line) { board->output += line; }), 0) << output;
}

std::string Board::ram_image() const {
  return "odd" + std::string(reinterpret_cast<const char*>(memory.data()), memory.size() * sizeof(uint64_t));
}

Seen Board::read(const std::string& bytes) {
  const std::string dump = testing::TempDir() + "calltape-firmware-" + std::to_string(getpid());
  const std::string tape = dump + ".tape";
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    std::filesystem::remove(dump);
    std::filesystem::remove(tape);
  });
  std::ofstream(dump) << bytes;
  convert({dump, tape}, test_program());
  Trace trace({tape});
  Seen seen;
  Collector collector(seen, trace.catalog());
  trace.read(collector);
  std::ranges::sort(seen.calls);
  seen.catalog = trace.catalog();
  for (ThreadId id = 0; id < seen.catalog.threads.size(); ++id) {
    seen.events += seen.catalog.threads[id].events;
    std::string& text = seen.schedules[seen.catalog.threads[id].name];
    for (CpuChanges changes = trace.schedule().changes_of(id); changes.peek() != nullptr; changes.pop())
      text += (text.empty() ? "" : " ") + std::to_string(changes.peek()->time_ns) + " " +
              std::string(name_of(changes.peek()->state));
  }
  return seen;
}

}  // namespace calltape::firmware

using calltape::firmware::Board;
using calltape::firmware::board;

unsigned calltape_port_start_clock() { return board->clock_bits; }
uint32_t calltape_port_clock_hz() { return 1'000'000'000; }
uint32_t calltape_port_mask() { return 0; }
void calltape_port_unmask(uint32_t /*before*/) {}
uint32_t calltape_port_interrupt() { return board->interrupt; }
unsigned calltape_port_cpu() { return Board::cpu; }

uint32_t calltape_port_clock() {
  if (board->in_clock) std::exchange(board->in_clock, nullptr)();
  return board->ticks & ((uint64_t{1} << board->clock_bits) - 1);
}
