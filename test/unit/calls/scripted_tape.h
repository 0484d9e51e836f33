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

#include "instrument/signature.h"
#include "runtime/core/packet_writer.h"
#include "tools/calls/trace.h"
#include "tools/tape/framing.h"
#include "tools/text/value_text.h"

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
  // Of a function, or of its callee.
  ScriptedTape& signature(const std::string& function, const instrument::Signature& signature,
                          const std::string& callee = "") {
    site(abi::SiteKind::kEnter, function, function, 0);
    site(abi::SiteKind::kSignature, function, callee.empty() ? function : callee,
         callee.empty() ? 0 : abi::kOfCallee, 1, encode(signature));
    return *this;
  }
  ScriptedTape& piece(const std::string& function, uint32_t place, uint32_t data,
                      abi::Capture capture = abi::Capture::kWord, const std::string& callee = "") {
    const auto flags =
        static_cast<uint8_t>(static_cast<uint8_t>(capture) | (callee.empty() ? 0 : abi::kOfCallee));
    return word(runtime::value_word(site(abi::SiteKind::kValue, function, callee, flags, place), data));
  }
  ScriptedTape& byte_notes(std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += runtime::kBytesPerNote) {
      uint64_t payload = 0;
      bytes.copy(reinterpret_cast<char*>(&payload), runtime::kBytesPerNote, at);
      word(runtime::note_word(runtime::Note::kBytes, payload));
    }
    return *this;
  }
  ScriptedTape& mark(std::string_view text) {
    return byte_notes(text).word(runtime::note_word(runtime::Note::kMark, text.size()));
  }
  ScriptedTape& counter(const std::string& name, double value) {
    const std::string bytes = std::string(reinterpret_cast<const char*>(&value), sizeof value) + name;
    return byte_notes(bytes).word(runtime::note_word(runtime::Note::kCounter, bytes.size()));
  }
  ScriptedTape& resumed(uint64_t ticks, uint64_t payload = 0) {
    return word(runtime::note_word(runtime::Note::kResumed, payload)).stamp(ticks);
  }
  // One more packet, for the caller to fill.
  proto::Packet& packet() { return packets_.emplace_back(); }
  ScriptedTape& stamp(uint64_t ticks) { return word(runtime::stamp_word(ticks)); }
  ScriptedTape& word(runtime::Word word) {
    if (threads_[thread_].empty()) next_chunk();
    threads_[thread_].back().words.push_back(word);
    return *this;
  }
  // A chunk with lost events comes after a gap.
  ScriptedTape& next_chunk(uint64_t lost = 0, uint64_t ticks = 0) {
    std::vector<Piece>& pieces = threads_[thread_];
    runtime::ChunkHeader header{};
    header.thread = header.tid = thread_;
    header.sequence = (pieces.empty() ? 0 : pieces.back().header.sequence + 1) + (lost != 0 ? 1 : 0);
    header.lost_before = lost;
    header.ticks = ticks;
    pieces.push_back({header, {}});
    return *this;
  }

  // Begins this thread with the tid of an earlier one.
  ScriptedTape& reusing(uint32_t tid, uint64_t ticks) {
    next_chunk(0, ticks).threads_[thread_].back().header.tid = tid;
    return *this;
  }

  // Begins this thread as the child of a fork.
  ScriptedTape& forked_from(uint32_t parent, uint64_t fork_ticks, uint64_t ticks) {
    runtime::ChunkHeader& header = next_chunk(0, ticks).threads_[thread_].back().header;
    header.parent_process = kProcess;
    header.parent_thread = parent;
    header.fork_ticks = fork_ticks;
    return *this;
  }

  std::string bytes() {
    bytes_.clear();
    header();
    clock({0, 0, 0});
    clock({1000, 1000, 1000});
    process({kProcess, 1, 0, "program", false, true});
    image({1, "program", std::as_bytes(std::span(records_)), {}});
    load(kProcess, 1, abi::kSiteStep);
    for (const auto& [number, pieces] : threads_) {
      for (const Piece& piece : pieces) events(kProcess, piece.header, piece.words);
    }
    proto::Packet trailer;
    size_t count = packets_.size();
    for (size_t at = 0; at < bytes_.size(); ++count) at += *framed_size(std::string_view(bytes_).substr(at));
    trailer.mutable_trailer()->set_packets(count);
    for (proto::Packet& more : packets_) bytes_ += frame(more);
    return bytes_ + frame(trailer);
  }

 private:
  struct Piece {
    runtime::ChunkHeader header;
    std::vector<runtime::Word> words;
  };

  uint32_t site(abi::SiteKind kind, const std::string& function, const std::string& name, uint8_t flags,
                uint32_t line = 1, const std::string& file = "a.c") {
    const auto [entry, added] =
        sites_.try_emplace({kind, function, name, flags, line}, abi::kSiteStep * (1 + sites_.size()));
    if (added) {
      std::string text = name + '\0' + file;
      text.resize((text.size() / abi::kRecordAlignment + 1) * abi::kRecordAlignment);
      const abi::SiteRecord record{static_cast<uint32_t>(sizeof record + text.size()),
                                   kind,
                                   flags,
                                   abi::kVersion,
                                   std::hash<std::string>()(function),
                                   line,
                                   0,
                                   static_cast<int32_t>(entry->second / 2 - 4096 - records_.size()),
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
  std::map<std::tuple<abi::SiteKind, std::string, std::string, uint8_t, uint32_t>, uint32_t> sites_;
  std::vector<proto::Packet> packets_;
  std::string records_;
  std::string bytes_;
};

// What the reader makes of some bytes. `tree` reads `main( leaf( ) )`, with marks for what is unusual:
//   >f tail-called    +f resumed    ^f began before the tape    f<g has the caller g, not the call around it
//   f@p called through p            )? inferred    )! thrown    )j jumped    )s suspended    )u unfinished
//   {(id=7) = 1} the values of the call that ends here    "text" a mark    n=2 a counter    | a pause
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
  std::vector<std::pair<int64_t, int64_t>> pauses;

 private:
  void open(const Call& call) override {
    std::vector<FunctionId>& stack = stacks_[call.thread];
    EXPECT_EQ(call.depth, stack.size());
    advance(call.thread, call.opened_ns);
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
    advance(call.thread, call.end_ns);
    stacks_[call.thread].pop_back();
    if (call.values != nullptr) tree += '{' + call_values_text(*call.values) + "} ";
    tree += std::array{") ", ")? ", ")! ", ")j ", ")s ", ")u "}[static_cast<size_t>(call.end)];
    closed.emplace(catalog.functions[call.function].name, call);
  }

  void mark(ThreadId thread, int64_t time_ns, std::string_view text) override {
    advance(thread, time_ns);
    tree += quoted_text(text) + ' ';
  }

  void counter(ThreadId thread, int64_t time_ns, std::string_view name, double value) override {
    advance(thread, time_ns);
    tree += fmt::format("{}={} ", name, value);
  }

  void paused(ThreadId thread, int64_t from_ns, int64_t to_ns) override {
    EXPECT_TRUE(stacks_[thread].empty());
    advance(thread, from_ns);
    advance(thread, to_ns);
    pauses.emplace_back(from_ns, to_ns);
    tree += "| ";
  }

  void advance(ThreadId thread, int64_t ns) { EXPECT_GE(ns, std::exchange(times_[thread], ns)); }

  std::map<ThreadId, int64_t> times_;
  std::map<ThreadId, std::vector<FunctionId>> stacks_;
};

}  // namespace calltape
