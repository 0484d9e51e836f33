// The newest words of one thread, in the recorder's own memory.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/chunk.h"
#include "tools/tape/word_search.h"

namespace calltape {

// Numbers the slots of all of a thread's chunks from 0.
using Position = uint64_t;

constexpr Position position_of(const runtime::ChunkHeader& header) {
  return header.sequence * runtime::Chunk::kWords;
}

// Consecutive words of one chunk. It never changes, so that another thread can write it to a tape.
struct Piece {
  Position begin;
  uint64_t ticks;          // Of the last stamp before it, or of the start of its chunk.
  uint64_t events_before;  // All that the thread had, kept or not.
  std::vector<runtime::Word> words;

  [[nodiscard]] Position end() const { return begin + words.size(); }
  [[nodiscard]] std::span<const runtime::Word> between(Position from, Position to) const {
    return std::span(words).subspan(from - begin, to - from);
  }
  // Of the last stamp before a position.
  [[nodiscard]] uint64_t ticks_at(Position position) const;
};
using PiecePointer = std::shared_ptr<const Piece>;

struct Excerpt {
  // The part of a piece between two positions, widened to whole windows so that its times stay right.
  Excerpt(PiecePointer whole, Position first, Position last);

  PiecePointer piece;
  Position from;
  Position to;
  uint64_t idle_until = 0;  // The thread is known to have had no further event up to these ticks.
};

class ThreadHistory {
 public:
  // Adds the words of a chunk that lie past end(). Returns their piece, or null if there are none.
  PiecePointer extend(const runtime::ChunkHeader& header, std::span<const runtime::Word> words);
  // Takes the words that have filled holes since a chunk was added with `known_events`.
  void fill_holes(Position begin, std::span<const runtime::Word> words, uint64_t known_events);

  // Both keep whole pieces, and the last one in any case.
  void keep_from(Position position);
  void keep_bytes(uint64_t bytes);

  // Of the first stamp that is later than `ticks`, or end().
  [[nodiscard]] Position position_after(uint64_t ticks) const;
  // Appends what it has of the words between two positions.
  void cut(Position from, Position to, std::vector<Excerpt>& excerpts) const;

  [[nodiscard]] const runtime::ChunkHeader& header() const { return header_; }  // Of its latest chunk.
  [[nodiscard]] Position begin() const { return pieces_.empty() ? end_ : pieces_.front()->begin; }
  [[nodiscard]] Position end() const { return end_; }
  [[nodiscard]] uint64_t events() const { return events_; }
  // 0 while it has the thread's first word.
  [[nodiscard]] uint64_t earliest_ticks() const {
    return pieces_.empty() || begin() == 0 ? 0 : pieces_.front()->ticks;
  }
  [[nodiscard]] uint64_t latest_ticks() const { return pieces_.empty() ? 0 : pieces_.back()->ticks_at(end_); }
  // The memory that it takes.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }

  void clear();

 private:
  void drop_oldest();
  [[nodiscard]] size_t first_piece_past(Position position) const;

  runtime::ChunkHeader header_{};
  std::deque<PiecePointer> pieces_;
  Position end_ = 0;
  uint64_t events_ = 0;
  uint64_t bytes_ = 0;
};

// `position` less `words`, or 0.
constexpr Position back_from(Position position, uint64_t words) {
  return position > words ? position - words : 0;
}

}  // namespace calltape
