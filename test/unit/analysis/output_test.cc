// The buffers of large output.
#include "tools/text/output.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "tools/text/snippet_cache.h"

namespace calltape {
namespace {

TEST(ByteBuffer, KeepsPiecesOfEveryLengthWhileItGrows) {
  ByteBuffer buffer;
  std::string expected;
  for (size_t length = 0; length < 3 * kSpoiledBytes; ++length) {
    const std::string text(length, static_cast<char>('a' + length % 26));
    buffer.append(Snippet(text), Spaces{length}, INT64_MIN, text, UINT64_MAX);
    expected.append(text)
        .append(length, ' ')
        .append("-9223372036854775808")
        .append(text)
        .append("18446744073709551615");
  }
  EXPECT_EQ(buffer.bytes(), expected);
}

TEST(SnippetCache, TellsApartKeysThatShareAPlace) {
  SnippetCache<int> cache;
  int made = 0;
  const auto text_of = [&](int key) {
    return cache.get(key, 0, [&] { return std::to_string(key) + "/" + std::to_string(++made); }).bytes();
  };
  EXPECT_EQ(text_of(0), "0/1");
  EXPECT_EQ(text_of(0), "0/1");
  EXPECT_EQ(text_of(7), "7/2");
  EXPECT_EQ(text_of(0), "0/3");
}

TEST(Output, PassesOnAllInOrder) {
  std::string written;
  std::string expected;
  Output out([&](std::string_view bytes) { written += bytes; });
  for (size_t length = 1; length < 4 * BackgroundWriter::kBlockBytes; length += length / 4 + 1) {
    const std::string piece(length, static_cast<char>('a' + length % 26));
    out.write(piece);
    expected += piece;
  }
  out.flush();
  EXPECT_EQ(out.size(), expected.size());
  EXPECT_TRUE(written == expected);
}

TEST(Output, PassesOnAFailureOfTheOtherThreadAndWritesNoMore) {
  int writes = 0;
  Output out([&](std::string_view /*bytes*/) {
    ++writes;
    throw std::runtime_error("the disk is full");
  });
  const std::string block(BackgroundWriter::kBlockBytes, 'x');
  out.write(block);
  out.write(block);
  EXPECT_THAT([&] { out.flush(); }, testing::ThrowsMessage<std::runtime_error>("the disk is full"));
  EXPECT_EQ(writes, 1);
}

}  // namespace
}  // namespace calltape
