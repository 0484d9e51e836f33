#include "tools/tape/word_runs.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "tools/tape/word_vectors.h"

namespace calltape {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using runtime::Word;

constexpr size_t kMostVarintBytes = 5;

constexpr uint32_t zigzag(uint32_t step) { return step << 1 ^ (0 - (step >> 31)); }
constexpr uint32_t unzigzag(uint32_t number) { return number >> 1 ^ (0 - (number & 1)); }

// Remembers where each sequence of kWords words was last looked for.
template <size_t kWords>
class Places {
 public:
  // Gives an earlier place, which may well hold other words.
  uint32_t exchange(const Word* words, uint32_t place) {
    Word mixed = 0;
#pragma GCC unroll 16
    for (size_t index = 0; index < kWords; ++index)
      mixed += std::rotl(words[place + index], static_cast<int>(7 * index));
    return std::exchange(places_[mixed * 0x9e3779b97f4a7c15 >> (64 - kBits)], place);
  }

 private:
  static constexpr unsigned kBits = 11;
  std::array<uint32_t, 1 << kBits> places_{};
};

CALLTAPE_VECTORISED size_t common_length(const Word* earlier, const Word* later, size_t most) {
  constexpr size_t kStride = 8;
  size_t length = 0;
  for (; length + kStride <= most; length += kStride) {
    FourWords difference{};
    for (const size_t at : {length, length + 4}) {
      FourWords one;
      FourWords other;
      load(one, earlier + at);
      load(other, later + at);
      difference |= one ^ other;
    }
    if (union_of(difference) == 0) continue;
    // Without a branch, which could not be predicted.
    unsigned different = 0;
#pragma GCC unroll 16
    for (size_t at = 0; at < kStride; ++at)
      different |= (earlier[length + at] != later[length + at] ? 1U : 0U) << at;
    return length + std::countr_zero(different);
  }
  while (length < most && earlier[length] == later[length]) ++length;
  return length;
}

class Encoder {
 public:
  Encoder(std::span<const Word> words, size_t most_bytes)
      : words_(words), most_bytes_(most_bytes), bytes_(most_bytes + 4 * kMostVarintBytes, '\0') {}

  std::optional<std::string> run() && {
    // A place where many words agree is likely to give a longer run.
    constexpr size_t kLong = 12;
    constexpr size_t kShort = 3;
    Places<kLong> long_places;
    Places<kShort> short_places;
    const Word* words = words_.data();
    for (uint32_t at = 1; at + kLong <= words_.size();) {
      const auto differs = [&](uint32_t from, size_t length) {
        return (words[from] ^ words[at]) | (words[from + length - 1] ^ words[at + length - 1]);
      };
      const uint32_t long_place = long_places.exchange(words, at);
      const uint32_t short_place = short_places.exchange(words, at);
      const uint32_t from = differs(long_place, kLong) == 0 ? long_place : short_place;
      if (differs(from, kShort) != 0) {
        // A new word takes at least two bytes.
        if (size() + 2 * (++at - done_) > most_bytes_) return std::nullopt;
        continue;
      }
      if (!add_new_words(at)) return std::nullopt;
      const size_t length = common_length(words + from, words + at, words_.size() - at);
      add(length);
      add(at - from);
      done_ = at += length;
    }
    if (!add_new_words(words_.size())) return std::nullopt;
    bytes_.resize(size());
    return std::move(bytes_);
  }

 private:
  [[nodiscard]] size_t size() const { return end_ - reinterpret_cast<const uint8_t*>(bytes_.data()); }
  void add(uint32_t number) { end_ = CodedOutputStream::WriteVarint32ToArray(number, end_); }

  // Returns false if there is no room.
  bool add_new_words(size_t end) {
    add(end - done_);
    for (size_t at = done_; at < end && size() <= most_bytes_; ++at) {
      const Word before = at != 0 ? words_[at - 1] : 0;
      add(zigzag(words_[at] - before));
      add(zigzag((words_[at] >> 32) - (before >> 32)));
    }
    return size() <= most_bytes_;
  }

  std::span<const Word> words_;
  size_t most_bytes_;
  std::string bytes_;
  uint8_t* end_ = reinterpret_cast<uint8_t*>(bytes_.data());
  size_t done_ = 0;
};

}  // namespace

std::optional<std::string> encode_runs(std::span<const Word> words, size_t most_bytes) {
  return Encoder(words, most_bytes).run();
}

bool decode_runs(std::string_view bytes, std::span<Word> words) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  for (size_t at = 0;;) {
    uint32_t count = 0;
    if (!input.ReadVarint32(&count) || count > words.size() - at) return false;
    for (Word word = at != 0 ? words[at - 1] : 0; count != 0; --count) {
      uint32_t low = 0;
      uint32_t high = 0;
      if (!input.ReadVarint32(&low) || !input.ReadVarint32(&high)) return false;
      word = ((word >> 32) + unzigzag(high)) << 32 | static_cast<uint32_t>(word + unzigzag(low));
      words[at++] = word;
    }
    uint32_t distance = 0;
    if (!input.ReadVarint32(&count)) return at == words.size();
    if (!input.ReadVarint32(&distance) || count > words.size() - at || distance == 0 || distance > at)
      return false;
    // A run that overlaps its source doubles with each copy.
    const size_t from = at - distance;
    for (const size_t end = at + count; at < end;) {
      const size_t length = std::min(end - at, at - from);
      std::memcpy(&words[at], &words[from], length * sizeof(Word));
      at += length;
    }
  }
}

}  // namespace calltape
