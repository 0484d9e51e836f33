#include "tools/stacks/last_calls.h"

#include <gtest/gtest.h>

#include "test/unit/analysis/script.h"

namespace calltape {
namespace {

struct Found {
  std::string open;    // Innermost first.
  std::string latest;  // An open call ends with `(`, and a repeated one with its count.
};

Found find(std::string_view text, uint32_t wanted, int64_t saved_ns = INT64_MAX) {
  Script script(text);
  LastCalls calls(1, wanted);
  calls.set_limit(0, saved_ns);
  script.play(calls);
  Found found;
  for (const SeenCall& seen : calls.open_calls(0)) found.open += script.name(seen.call.function) + " ";
  for (const SeenCall& seen : calls.latest(0)) {
    found.latest += script.name(seen.call.function) + (seen.open ? "(" : "") +
                    (seen.count > 1 ? std::to_string(seen.count) : "") + " ";
  }
  return found;
}

TEST(LastCalls, KeepsTheNewestAndFoldsRepeats) {
  const Found found = find("main( a b " + repeat("c", 100) + " d( e )u )u", 4);
  EXPECT_EQ(found.open, "d main ");
  EXPECT_EQ(found.latest, "b c100 d( e ");
}

TEST(LastCalls, NoneAreWanted) {
  const Found found = find("main( a a b( )u )u", 0);
  EXPECT_EQ(found.open, "b main ");
  EXPECT_EQ(found.latest, "");
}

TEST(LastCalls, CallsWithValuesAreNotFolded) { EXPECT_EQ(find("a( =1 ) a( =2 )", 4).latest, "a a "); }

TEST(LastCalls, NothingBeforeAGapLedThere) {
  const Found found = find("main( a )u #7 ^main( b )u", 4);
  EXPECT_EQ(found.open, "main ");
  EXPECT_EQ(found.latest, "b ");
}

TEST(LastCalls, CallsFromAfterTheStackWasSavedAreLeftOut) {
  const Found found = find("main( a wait( 100 ) later( b )u )u", 4, 50);
  EXPECT_EQ(found.open, "main ");
  EXPECT_EQ(found.latest, "main( a wait( ");
}

TEST(LastCalls, LaterCallsAreBetterThanNone) {
  const Found found = find("100 ^main( a b( )u )u", 4, 50);
  EXPECT_EQ(found.open, "");
  EXPECT_EQ(found.latest, "a b( ");
}

}  // namespace
}  // namespace calltape
