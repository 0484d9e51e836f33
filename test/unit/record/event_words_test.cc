#include "tools/tape/event_words.h"

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "tools/tape/word_runs.h"

namespace calltape {
namespace {

using runtime::Word;
using namespace std::string_literals;

constexpr size_t kAnySize = 1 << 20;

// Goes again and again through a few sequences of events, with stamps anywhere.
std::vector<Word> calls(std::mt19937_64& random, size_t count, unsigned words_per_stamp) {
  std::vector<std::vector<Word>> sequences(4);
  for (std::vector<Word>& sequence : sequences) {
    for (size_t left = 1 + random() % 60; left != 0; --left)
      sequence.push_back(runtime::event_word(8 + random() % 1000 * 8, random()));
  }
  std::vector<Word> words;
  for (uint64_t ticks = 1000; words.size() < count;) {
    for (const Word word : sequences[random() % sequences.size()]) {
      words.push_back(word);
      if (random() % words_per_stamp == 0) words.push_back(runtime::stamp_word(ticks += random() % 500 - 20));
    }
  }
  words.resize(count);
  return words;
}

proto::Events round_trip(const std::vector<Word>& words) {
  proto::Events events;
  events.set_ticks(900);
  std::vector<Word> copy = words;
  pack_words(copy, events);
  copy.assign(word_count(events).value_or(0), 0);
  EXPECT_TRUE(unpack_words(events, copy));
  EXPECT_EQ(copy, words);
  return events;
}

TEST(EventWords, ComeBackAsTheyWere) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (size_t count = 0; count < 20'000; count += 1 + count / 4) {
    for (const unsigned words_per_stamp : {1, 3, 100}) round_trip(calls(random, count, words_per_stamp));
  }
}

TEST(EventWords, TakeRunsIfTheyRepeatAndZstdOtherwise) {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Word> words = calls(random, 30'000, 100);
  const proto::Events repeating = round_trip(words);
  EXPECT_NE(repeating.run_words(), 0);
  EXPECT_LT(repeating.words().size(), words.size() / 8);

  for (size_t at = 0; at < words.size(); at += 3) words[at] = runtime::value_word(8, at);
  EXPECT_NE(round_trip(words).raw_size(), 0);
}

TEST(WordRuns, HaveTheDocumentedBytes) {
  std::vector<Word> words;
  for (int lap = 0; lap < 10; ++lap) words.insert(words.end(), {0x5'0000'0008, 0x4'0000'0010});
  words.push_back(0x4'ffff'fff8);
  const std::string bytes =
      "\x02\x10\x0a\x10\x01"
      "\x12\x02"
      "\x01\x2f\x00"s;
  EXPECT_EQ(encode_runs(words, bytes.size()), bytes);
  EXPECT_EQ(encode_runs(words, bytes.size() - 1), std::nullopt);
  std::vector<Word> decoded(words.size());
  EXPECT_TRUE(decode_runs(bytes, decoded));
  EXPECT_EQ(decoded, words);
}

TEST(WordRuns, GiveAnyWordsBack) {
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  const std::vector<Word> alphabet = {0, UINT64_MAX, 1U << 31, Word{1} << 63, random()};
  for (size_t count = 0; count < 300; ++count) {
    std::vector<Word> words(count);
    for (Word& word : words) word = alphabet[random() % (1 + count % alphabet.size())];
    std::vector<Word> decoded(count, 7);
    EXPECT_TRUE(decode_runs(encode_runs(words, kAnySize).value_or(""), decoded));
    EXPECT_EQ(decoded, words);
  }
}

TEST(WordRuns, RefuseBytesThatDoNotFit) {
  std::vector<Word> four(4);
  const auto fits = [&](const std::string& bytes) { return decode_runs(bytes, four); };
  const std::string one_word = "\x01\x10\x02";
  EXPECT_TRUE(fits(one_word + "\x03\x01\x00"s));
  EXPECT_FALSE(fits(""));
  EXPECT_FALSE(fits(one_word + "\x02\x01\x00"s)) << "too few words";
  EXPECT_FALSE(fits(one_word + "\x04\x01\x00"s)) << "too long a run";
  EXPECT_FALSE(fits(one_word + "\x03\x01" + one_word)) << "too many new words";
  EXPECT_FALSE(fits(one_word + "\x03\x02\x00"s)) << "from before the first word";
  EXPECT_FALSE(fits(one_word + "\x03\x00\x00"s)) << "from itself";
  EXPECT_FALSE(fits(one_word + "\x03")) << "cut short";
}

}  // namespace
}  // namespace calltape
