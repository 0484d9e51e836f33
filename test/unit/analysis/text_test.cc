// Quantities and escaping.
#include <gmock/gmock.h>

#include <stdexcept>

#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"

namespace calltape {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Quantities, ParsesDurations) {
  EXPECT_EQ(parse_duration("10us"), 10'000);
  EXPECT_EQ(parse_duration("1.5 ms"), 1'500'000);
  EXPECT_EQ(parse_duration("2min"), 120'000'000'000);
  EXPECT_EQ(parse_duration("0"), 0);
  EXPECT_EQ(parse_duration(format_instant(12'345'678'000)), 12'345'678'000);
}

TEST(Quantities, QuotesWhatIsNoDuration) {
  for (const std::string text : {"", "10", "ms", "-1ms", "5 parsecs", "nans", "infs", "1e30s"}) {
    EXPECT_THAT([&] { parse_duration(text); },
                ThrowsMessage<std::runtime_error>(HasSubstr("'" + text + "'")));
  }
}

TEST(Quantities, ParsesRangesWithOpenEnds) {
  EXPECT_EQ(parse_time_range("1us..1.5us"), (TimeRange{1000, 1500}));
  EXPECT_EQ(parse_time_range("..2ns"), TimeRange{.to_ns = 2});
  EXPECT_EQ(parse_time_range("2ns.."), TimeRange{.from_ns = 2});
  EXPECT_THROW(parse_time_range("2s..1s"), std::runtime_error);
  EXPECT_THROW(parse_time_range("2s"), std::runtime_error);
}

TEST(Quantities, ParsesSizes) {
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("64k"), 65536);
  EXPECT_EQ(parse_size("1.5MiB"), 1536 * 1024);
  EXPECT_THROW(parse_size("0"), std::runtime_error);
  EXPECT_THROW(parse_size("big"), std::runtime_error);
}

TEST(Quantities, FormatsDurationsWithThreeDigits) {
  EXPECT_EQ(format_duration(999), "999 ns");
  EXPECT_EQ(format_duration(1000), "1.00 us");
  EXPECT_EQ(format_duration(9996), "10.0 us");
  EXPECT_EQ(format_duration(999'499), "999 us");
  EXPECT_EQ(format_duration(999'500), "1.00 ms");
  EXPECT_EQ(format_duration(12'340'000'000), "12.3 s");
  EXPECT_EQ(format_duration(4'000'000'000'000), "4000 s");
}

TEST(Quantities, FormatsCountsAndSizes) {
  EXPECT_EQ(format_count(123'456), "123,456");
  EXPECT_EQ(count_of(1, "call"), "1 call");
  EXPECT_EQ(count_of(1000, "process"), "1,000 processes");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
}

TEST(SafeText, KeepsValidText) { EXPECT_EQ(printable("größe \"日本\" 🙂"), "größe \"日本\" 🙂"); }

TEST(SafeText, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\033[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable("\xe2\x80\xa8"), R"(\xe2\x80\xa8)");
  EXPECT_EQ(valid_utf8("a\033\n"), "a\033\n");
}

TEST(SafeText, EscapesInvalidUtf8) {
  EXPECT_EQ(valid_utf8("\xff-\x80"), R"(\xff-\x80)");
  EXPECT_EQ(valid_utf8("cut \xe6\x97"), R"(cut \xe6\x97)");
  EXPECT_EQ(valid_utf8("overlong \xc0\xaf"), R"(overlong \xc0\xaf)");
  EXPECT_EQ(valid_utf8("surrogate \xed\xa0\x80"), R"(surrogate \xed\xa0\x80)");
  EXPECT_EQ(valid_utf8("too high \xf4\x90\x80\x80"), R"(too high \xf4\x90\x80\x80)");
}

}  // namespace
}  // namespace calltape
