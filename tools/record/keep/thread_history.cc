#include "tools/record/keep/thread_history.h"

#include <algorithm>
#include <ranges>

namespace calltape {
namespace {

using runtime::Word;

uint64_t cost_of(const Piece& piece) {
  constexpr uint64_t kOverhead = 128;
  return piece.words.size() * sizeof(Word) + kOverhead;
}

}  // namespace

uint64_t Piece::ticks_at(Position position) const { return last_stamp(between(begin, position), ticks); }

Excerpt::Excerpt(PiecePointer whole, Position first, Position last)
    : piece(std::move(whole)),
      from(std::clamp(first, piece->begin, piece->end())),
      to(std::clamp(last, from, piece->end())) {
  const auto follows_stamp = [this](Position at) { return is_stamp(piece->words[at - 1 - piece->begin]); };
  while (from != piece->begin && !follows_stamp(from)) --from;
  while (to != from && to != piece->end() && !follows_stamp(to)) ++to;
}

PiecePointer ThreadHistory::extend(const runtime::ChunkHeader& header, std::span<const Word> words) {
  const Position start = position_of(header);
  if (start + words.size() < end_) return nullptr;
  header_ = header;
  const size_t known = back_from(end_, start);
  if (known == words.size()) return nullptr;
  const auto piece = std::make_shared<const Piece>(Piece{start + known,
                                                         last_stamp(words.first(known), header.ticks),
                                                         events_,
                                                         {words.begin() + known, words.end()}});
  events_ += count_events(piece->words);
  end_ = piece->end();
  bytes_ += cost_of(*piece);
  return pieces_.emplace_back(piece);
}

void ThreadHistory::fill_holes(Position begin, std::span<const Word> words, uint64_t known_events) {
  events_ += back_from(count_events(words), known_events);
  for (PiecePointer& piece : pieces_ | std::views::drop(first_piece_past(begin))) {
    if (piece->begin < begin || piece->end() > begin + words.size()) break;
    const std::span now = words.subspan(piece->begin - begin, piece->words.size());
    if (std::ranges::equal(now, piece->words)) continue;
    piece = std::make_shared<const Piece>(
        Piece{piece->begin, piece->ticks, piece->events_before, {now.begin(), now.end()}});
  }
}

void ThreadHistory::drop_oldest() {
  bytes_ -= cost_of(*pieces_.front());
  pieces_.pop_front();
}

void ThreadHistory::keep_from(Position position) {
  while (pieces_.size() > 1 && pieces_.front()->end() <= position) drop_oldest();
}

void ThreadHistory::keep_bytes(uint64_t bytes) {
  while (pieces_.size() > 1 && bytes_ - cost_of(*pieces_.front()) >= bytes) drop_oldest();
}

void ThreadHistory::clear() {
  pieces_ = {};
  bytes_ = 0;
}

size_t ThreadHistory::first_piece_past(Position position) const {
  return std::ranges::upper_bound(pieces_, position, {}, &Piece::end) - pieces_.begin();
}

Position ThreadHistory::position_after(uint64_t ticks) const {
  const auto later = std::ranges::upper_bound(pieces_, ticks, {}, &Piece::ticks);
  if (later == pieces_.begin()) return begin();
  const Piece& piece = *later[-1];
  const auto stamp = std::ranges::find_if(
      piece.words, [ticks](Word word) { return is_stamp(word) && runtime::ticks_of(word) > ticks; });
  return piece.begin + (stamp - piece.words.begin());
}

void ThreadHistory::cut(Position from, Position to, std::vector<Excerpt>& excerpts) const {
  for (const PiecePointer& piece : pieces_ | std::views::drop(first_piece_past(from))) {
    if (piece->begin >= to) break;
    excerpts.emplace_back(piece, from, to);
  }
}

}  // namespace calltape
