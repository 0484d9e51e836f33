// Writes the Events and Scheduling packets of one task or interrupt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/calltape.pb.h"
#include "runtime/core/word.h"
#include "tools/tape/tape_writer.h"

namespace calltape::firmware {

class ThreadWriter {
 public:
  ThreadWriter(TapeWriter& tape, uint64_t process, uint32_t tid)
      : tape_(tape), process_(process), tid_(tid) {}

  [[nodiscard]] uint32_t tid() const { return tid_; }
  [[nodiscard]] uint64_t latest_ticks() const { return latest_ticks_; }
  [[nodiscard]] bool is_waiting() const { return waiting_; }

  // What follows happens at this time, or at the latest that was given.
  void advance(uint64_t ticks);

  void put(runtime::Word word) { words_.push_back(word); }
  void put_stamped(runtime::Word word);
  void put_bytes(std::string_view bytes);
  // Of the event that was put last.
  void put_target(runtime::Word word) {
    if (!words_.empty()) words_.insert(words_.end() - 1, word);
  }
  void schedule(proto::Scheduling::Change change, uint32_t cpu);
  // Events are missing before those at `ticks`.
  void skip(uint64_t ticks);

  void flush_if_full();
  void finish() { flush(deleted ? latest_ticks_ : 0); }

  std::string name;
  bool deleted = false;  // So it ends at the latest time that it is given.

 private:
  void flush(uint64_t ended_ticks = 0);

  TapeWriter& tape_;
  uint64_t process_;
  uint32_t tid_;
  uint64_t sequence_ = 0;
  uint64_t first_ticks_ = 0;  // Of the packet under way; 0 if there is none.
  uint64_t latest_ticks_ = 0;
  uint64_t scheduled_ticks_ = 0;
  bool waiting_ = false;
  std::vector<runtime::Word> words_;
  proto::Packet scheduling_;
};

}  // namespace calltape::firmware
