#include "instrument/selection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <utility>

namespace calltape::instrument {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;

constexpr FunctionFacts kOrdinary{.linkage_name = "ip_input", .file = "net/ip.c", .ordinary = true};
constexpr FunctionFacts kInline{.linkage_name = "_ZN3net5Queue4pushEi", .file = "net/queue.h"};

Selection with(std::initializer_list<std::pair<std::string_view, std::string_view>> options) {
  Selection selection;
  for (const auto& [key, value] : options) EXPECT_EQ(selection.set(key, value), std::nullopt);
  return selection;
}

TEST(Selection, KeepsOrdinaryFunctionsByDefault) {
  EXPECT_EQ(with({}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({}).treatment(kInline), Treatment::kTraceIfItStays);
}

TEST(Selection, TheLastLevelHolds) {
  EXPECT_EQ(with({{"level", "binary"}}).treatment(kOrdinary), Treatment::kTraceIfItStays);
  EXPECT_EQ(with({{"level", "binary"}, {"level", "source"}}).treatment(kOrdinary), Treatment::kKeep);
}

TEST(Selection, KeepWorksAtBothLevels) {
  EXPECT_EQ(with({{"keep", "net::Queue::push"}}).treatment(kInline), Treatment::kKeep);
  EXPECT_EQ(with({{"level", "binary"}, {"keep", "ip_*"}}).treatment(kOrdinary), Treatment::kKeep);
}

TEST(Selection, OnlySkipsWhatNoneOfItsPatternsMatch) {
  EXPECT_EQ(with({{"only", "file:*.c"}}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({{"only", "file:*.c"}}).treatment(kInline), Treatment::kSkip);
  EXPECT_EQ(with({{"only", "file:*.c"}, {"keep", "*"}}).treatment(kInline), Treatment::kSkip);
  EXPECT_EQ(with({{"only", "file:*.c"}, {"only", "net::*"}}).treatment(kInline), Treatment::kTraceIfItStays);
}

TEST(Selection, SkipWins) {
  EXPECT_EQ(with({{"skip", "ip_input"}, {"only", "ip_*"}, {"keep", "ip_*"}}).treatment(kOrdinary),
            Treatment::kSkip);
}

TEST(Selection, NamesWhatIsWrongWithAnOption) {
  Selection selection;
  EXPECT_THAT(selection.set("levle", "source"), Optional(HasSubstr("unknown option 'levle'")));
  EXPECT_THAT(selection.set("level", "all"), Optional(HasSubstr("unknown level 'all'")));
  EXPECT_THAT(selection.set("only", ""), Optional(HasSubstr("'only' needs a pattern")));
  EXPECT_THAT(selection.set("skip", "file:"), Optional(HasSubstr("'skip' needs a pattern")));
  EXPECT_EQ(selection.treatment(kOrdinary), Treatment::kKeep);
}

}  // namespace
}  // namespace calltape::instrument
