#include "instrument/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace calltape::instrument {
namespace {

using abi::SiteKind;
using Kind = Operation::Kind;
using testing::ElementsAre;
using testing::IsEmpty;

Operation operation(Kind kind) { return {kind, "callee", {"a.c", 7}}; }

const Target kX86 = find_target("x86_64-linux-gnu", 64, false).value_or(Target{});

Plan plan_for(std::vector<Block> blocks) {
  return make_plan(kX86, {"f", {"a.c", 1}, false, false, std::move(blocks)});
}

std::vector<SiteKind> kinds_before(const Plan& plan, size_t block, size_t index = 0) {
  std::vector<SiteKind> kinds;
  for (const Site& site : plan.blocks[block].operations[index].before) kinds.push_back(site.kind);
  return kinds;
}

TEST(Plan, CallsBetweenTracedFunctionsNeedNoHooks) {
  const Plan plan = plan_for({{10, {operation(Kind::kTracedCall), operation(Kind::kReturn)}, {}}});
  EXPECT_THAT(kinds_before(plan, 0, 0), IsEmpty());
  EXPECT_THAT(kinds_before(plan, 0, 1), ElementsAre(SiteKind::kExit));
  EXPECT_FALSE(plan.counts_work);
}

TEST(Plan, ASilentLoopIsChargedAtTheNextEventOnly) {
  const Plan plan = plan_for({{2, {}, {1}},
                              {5, {}, {2}},
                              {7, {}, {1, 3}},
                              {1, {operation(Kind::kTracedCall), operation(Kind::kReturn)}, {}}});
  EXPECT_EQ(plan.blocks[1].work, 12);
  EXPECT_THAT(kinds_before(plan, 3, 0), ElementsAre(SiteKind::kCharge));
  EXPECT_THAT(kinds_before(plan, 3, 1), ElementsAre(SiteKind::kExit));
}

TEST(Plan, ACallBeforeALoopNoticesASilentReturn) {
  const Plan plan = plan_for({{2, {operation(Kind::kTracedCall), operation(Kind::kTracedCall)}, {1}},
                              {5, {}, {1, 2}},
                              {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_FALSE(plan.blocks[0].operations[0].after.has_value());
  EXPECT_TRUE(plan.blocks[0].operations[1].after->after_silent_return);
}

TEST(Plan, ALargeCopyBetweenCallsIsChargedWhereverItLies) {
  const Plan plan = plan_for({{100'000, {operation(Kind::kTracedCall), operation(Kind::kReturn)}, {}}});
  EXPECT_THAT(kinds_before(plan, 0, 0), ElementsAre(SiteKind::kCharge));
  EXPECT_THAT(kinds_before(plan, 0, 1), ElementsAre(SiteKind::kCharge, SiteKind::kExit));
}

TEST(Plan, ALoopThatAlwaysCallsIsNotCharged) {
  const Plan plan = plan_for(
      {{2, {}, {1}}, {5, {operation(Kind::kTracedCall)}, {1, 2}}, {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_FALSE(plan.counts_work);
}

TEST(Plan, AnIrreducibleLoopIsCharged) {
  const Plan plan =
      plan_for({{1, {}, {1, 2}}, {3, {}, {2}}, {4, {}, {1, 3}}, {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_EQ(plan.blocks[1].work + plan.blocks[2].work, 7);
}

TEST(Plan, ALongStretchOfSmallBlocksIsCharged) {
  const Plan plan = plan_for({{200, {}, {1}}, {200, {}, {2}}, {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_EQ(plan.blocks[1].work, 400);
  EXPECT_THAT(kinds_before(plan, 2), ElementsAre(SiteKind::kCharge, SiteKind::kExit));
}

TEST(Plan, TheMarkerStaysOnlyInALoop) {
  const Block leave = {1, {operation(Kind::kReturn)}, {}};
  EXPECT_THAT(kinds_before(plan_for({{1, {operation(Kind::kAgainMarker)}, {1}}, leave}), 0), IsEmpty());
  EXPECT_THAT(kinds_before(plan_for({{1, {}, {1}}, {1, {operation(Kind::kAgainMarker)}, {1, 2}}, leave}), 1),
              ElementsAre(SiteKind::kAgain));
}

TEST(Plan, ATailCallIntoAnotherFileHasNoBackHook) {
  Operation call = operation(Kind::kUnknownCall);
  call.tail = true;
  const Plan plan = plan_for({{1, {call}, {}}});
  EXPECT_THAT(kinds_before(plan, 0), ElementsAre(SiteKind::kTail, SiteKind::kOut));
  EXPECT_FALSE(plan.blocks[0].operations[0].after.has_value());
}

TEST(CostModel, KnowsLibraryFunctions) {
  EXPECT_EQ(library_cost("memcpy")->length, 2);
  EXPECT_EQ(library_cost("strlen")->length, LibraryCost::kResult);
  EXPECT_EQ(library_cost("powf")->length, LibraryCost::kNoLength);
  EXPECT_FALSE(library_cost("read").has_value());
}

TEST(CostModel, KnowsAssemblyThatMayBlock) {
  const Target arm = find_target("arm-none-eabi", 32, false).value_or(Target{});
  EXPECT_TRUE(may_block(arm, "bl delay"));
  EXPECT_FALSE(may_block(kX86, "movb %al, %bl"));
  EXPECT_TRUE(may_block(kX86, "SYSCALL"));
  EXPECT_TRUE(may_block(kX86, "movq %0, %%rsp"));
  EXPECT_TRUE(may_block(kX86, "1: dec %0; jnz 1b"));
  EXPECT_FALSE(may_block(kX86, ""));
  EXPECT_FALSE(may_block(kX86, "bswap %0 # interrupt"));
}

}  // namespace
}  // namespace calltape::instrument
