// Builds tapes event by event with the runtime's own encoder, and reads them back as text.
#pragma once

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/core/packet_writer.h"
#include "tools/calls/trace.h"

namespace calltape {

// A tick is a nanosecond. Frames are given by their depth in bytes below the top of a stack.
class ScriptedTape final : private runtime::PacketWriter {
 public:
  static constexpr uint64_t kProcess = 77;
  static constexpr uintptr_t kStackTop = 0x7ffd0000'0000;

  ScriptedTape& thread(uint32_t number) {
    thread_ = number;
    return *this;
  }
  ScriptedTape& event(abi::SiteKind kind, const std::string& function, int64_t depth,
                      const std::string& name = "", uint8_t flags = 0) {
    site(abi::SiteKind::kEnter, function, function, 0);
    return word(runtime::event_word(site(kind, function, name, flags), kStackTop - depth));
  }
  ScriptedTape& enter(const std::string& function, int64_t depth) {
    return event(abi::SiteKind::kEnter, function, depth, function);
  }
  ScriptedTape& exit(const std::string& function, int64_t depth) {
    return event(abi::SiteKind::kExit, function, depth);
  }
  ScriptedTape& call(const std::string& function, int64_t depth) {
    return enter(function, depth).exit(function, depth);
  }
  ScriptedTape& tail(const std::string& function, int64_t depth, const std::string& callee) {
    return event(abi::SiteKind::kTail, function, depth, callee);
  }
  ScriptedTape& out(const std::string& function, int64_t depth, const std::string& callee) {
    return event(abi::SiteKind::kOut, function, depth, callee);
  }
  ScriptedTape& back(const std::string& function, int64_t depth) {
    return event(abi::SiteKind::kBack, function, depth);
  }
  ScriptedTape& target(const std::string& function) {
    return word(runtime::target_word(runtime::Tag::kTracedTarget,
                                     site(abi::SiteKind::kEnter, function, function, 0)));
  }
  ScriptedTape& stamp(uint64_t ticks) { return word(runtime::stamp_word(ticks)); }
  ScriptedTape& word(runtime::Word word) {
    if (threads_[thread_].empty()) next_chunk();
    threads_[thread_].back().words.push_back(word);
    return *this;
  }
  // A chunk with lost events comes after a gap.
  ScriptedTape& next_chunk(uint64_t lost = 0) {
    std::vector<Piece>& pieces = threads_[thread_];
    runtime::ChunkHeader header{};
    header.thread = header.tid = thread_;
    header.sequence = (pieces.empty() ? 0 : pieces.back().header.sequence + 1) + (lost != 0 ? 1 : 0);
    header.lost_before = lost;
    pieces.push_back({header, {}});
    return *this;
  }

  std::string bytes() {
    bytes_.clear();
    header();
    clock({0, 0, 0});
    clock({1000, 1000, 1000});
    process({kProcess, 1, 0, "program", false, true});
    image({1, "program", std::as_bytes(std::span(records_)), {}});
    load(kProcess, 1, abi::kRecordAlignment);
    for (const auto& [number, pieces] : threads_) {
      for (const Piece& piece : pieces) events(kProcess, piece.header, piece.words);
    }
    trailer();
    return bytes_;
  }

 private:
  struct Piece {
    runtime::ChunkHeader header;
    std::vector<runtime::Word> words;
  };

  uint32_t site(abi::SiteKind kind, const std::string& function, const std::string& name, uint8_t flags) {
    const auto [entry, added] =
        sites_.try_emplace({kind, function, name, flags}, abi::kRecordAlignment + records_.size());
    if (added) {
      std::string text = name + '\0' + "a.c";
      text.resize((text.size() / abi::kRecordAlignment + 1) * abi::kRecordAlignment);
      const abi::SiteRecord record{static_cast<uint32_t>(sizeof record + text.size()),
                                   kind,
                                   flags,
                                   abi::kVersion,
                                   std::hash<std::string>()(function),
                                   1,
                                   0,
                                   0,
                                   0};
      records_.append(reinterpret_cast<const char*>(&record), sizeof record).append(text);
    }
    return entry->second;
  }

  void write(runtime::Bytes bytes) override {
    bytes_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  uint32_t thread_ = 1;
  std::map<uint32_t, std::vector<Piece>> threads_;
  std::map<std::tuple<abi::SiteKind, std::string, std::string, uint8_t>, uint32_t> sites_;
  std::string records_;
  std::string bytes_;
};

// What the reader makes of some bytes. `tree` reads `main( leaf( ) )`, with marks for what is unusual:
//   >f tail-called    +f resumed    ^f began before the tape    f<g has the caller g, not the call around it
//   f@p called through p            )? inferred    )! thrown    )j jumped    )s suspended    )u unfinished
class Reading : private CallSink {
 public:
  explicit Reading(const std::string& bytes) {
    const std::string path = fmt::format("{}scripted-{}.tape", testing::TempDir(), getpid());
    std::ofstream(path, std::ios::binary) << bytes;
    const absl::Cleanup remove = [&] { unlink(path.c_str()); };
    Trace trace({path});
    catalog = trace.catalog();
    trace.read(*this);
    catalog = trace.catalog();
    if (!tree.empty()) tree.pop_back();
  }
  explicit Reading(ScriptedTape& tape) : Reading(tape.bytes()) {}

  Catalog catalog;
  std::string tree;
  std::multimap<std::string, Call> closed;
  size_t deepest = 0;

 private:
  void open(const Call& call) override {
    std::vector<FunctionId>& stack = stacks_[call.thread];
    EXPECT_EQ(call.depth, stack.size());
    tree += std::array{"", ">", "+", "^"}[static_cast<size_t>(call.start)] +
            catalog.functions[call.function].name;
    if (call.is_new() && call.caller != (stack.empty() ? kNone : stack.back())) {
      tree += "<" + catalog.functions.at(call.caller).name;
    }
    if (call.is_new() && call.site != kNone) tree += "@" + catalog.call_sites[call.site].via;
    tree += "( ";
    stack.push_back(call.function);
    deepest = std::max(deepest, stack.size());
  }

  void close(const Call& call) override {
    EXPECT_EQ(call.function, stacks_[call.thread].back());
    EXPECT_GE(call.self_ns, 0);
    stacks_[call.thread].pop_back();
    tree += std::array{") ", ")? ", ")! ", ")j ", ")s ", ")u "}[static_cast<size_t>(call.end)];
    closed.emplace(catalog.functions[call.function].name, call);
  }

  std::map<ThreadId, std::vector<FunctionId>> stacks_;
};

}  // namespace calltape
