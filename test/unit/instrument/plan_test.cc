#include "instrument/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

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

TEST(Plan, OnlyLapsAfterTheFirstCountTowardsTheSmallestCharge) {
  const auto smallest = [](uint32_t lap) {
    const Plan plan = plan_for({{2, {}, {1}}, {lap, {}, {1, 2}}, {1, {operation(Kind::kReturn)}, {}}});
    return plan.blocks[2].operations[0].before[0].smallest_charge;
  };
  EXPECT_EQ(smallest(4), 36);
  EXPECT_EQ(smallest(60), 92);
  EXPECT_EQ(smallest(200), 127);
}

TEST(Plan, ACallBeforeALoopNoticesASilentReturn) {
  const Plan plan = plan_for({{2, {operation(Kind::kTracedCall), operation(Kind::kTracedCall)}, {1}},
                              {5, {}, {1, 2}},
                              {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_FALSE(plan.blocks[0].operations[0].after.has_value());
  EXPECT_TRUE(plan.blocks[0].operations[1].after->after_silent_return);
}

TEST(Plan, ACalleeThatAlwaysHasAnExitEventNeedsNoNotice) {
  Operation call = operation(Kind::kTracedCall);
  call.may_end_silently = false;
  const Plan plan = plan_for({{2, {call}, {1}}, {5, {}, {1, 2}}, {1, {operation(Kind::kReturn)}, {}}});
  EXPECT_FALSE(plan.blocks[0].operations[0].after.has_value());
}

TEST(Plan, OnlyATailCallThatMayLeaveTracedCodeEndsAFunctionSilently) {
  const auto ends_silently = [](Kind kind, const char* callee, bool tail, bool callee_may = true) {
    const Operation call{
        .kind = kind, .name = callee, .location = {}, .tail = tail, .may_end_silently = callee_may};
    return may_end_silently({"f", {"a.c", 1}, false, false, {{1, {call}, {}}}});
  };
  EXPECT_TRUE(ends_silently(Kind::kUnknownCall, "read", true));
  EXPECT_TRUE(ends_silently(Kind::kIndirectCall, "pointer", true));
  EXPECT_TRUE(ends_silently(Kind::kTracedCall, "g", true));
  EXPECT_FALSE(ends_silently(Kind::kTracedCall, "g", true, false));
  EXPECT_FALSE(ends_silently(Kind::kTracedCall, "f", true));
  EXPECT_FALSE(ends_silently(Kind::kUnknownCall, "read", false));
  EXPECT_FALSE(ends_silently(Kind::kUnknownCall, "free", true));
}

TEST(Plan, ALoopBeforeABranchIsChargedOnce) {
  const Block call = {1, {operation(Kind::kTracedCall), operation(Kind::kReturn)}, {}};
  const Plan plan = plan_for({{2, {}, {1}}, {5, {}, {1, 2}}, {1, {}, {3, 4}}, call, call});
  EXPECT_TRUE(plan.blocks[2].charge.has_value());
  EXPECT_THAT(kinds_before(plan, 3), IsEmpty());
  EXPECT_THAT(kinds_before(plan, 4), IsEmpty());
}

// Whether some path from a block reaches an event before the work that is owed has been charged.
bool leaves_work_uncharged(const std::vector<Block>& blocks, const Plan& plan, uint32_t block, bool owes,
                           std::set<std::pair<uint32_t, bool>>& seen) {
  if (!seen.emplace(block, owes).second) return false;
  owes = (owes && !plan.blocks[block].charge) || plan.blocks[block].work != 0;
  for (size_t index = 0; index < blocks[block].operations.size(); ++index) {
    const bool copies = blocks[block].operations[index].kind == Kind::kBulk;
    if (owes && !copies && kinds_before(plan, block, index).empty()) return true;
    owes = copies;
  }
  return std::ranges::any_of(blocks[block].successors, [&](uint32_t successor) {
    return leaves_work_uncharged(blocks, plan, successor, owes, seen);
  });
}

TEST(Plan, AllWorkOfRandomFunctionsIsChargedBeforeTheNextEvent) {
  std::mt19937 random(1);
  int early_charges = 0;
  for (int function = 0; function < 2000; ++function) {
    std::vector<Block> blocks(12);
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      Block& block = blocks[index];
      block.size = 1 + random() % 9;
      if (random() % 8 == 0) block.operations.push_back(operation(Kind::kBulk));
      if (random() % 3 == 0) block.operations.push_back(operation(Kind::kTracedCall));
      if (random() % 8 == 0) block.operations.push_back(operation(Kind::kBulk));
      for (const uint32_t successor : {index + 1, static_cast<uint32_t>(1 + random() % 16)}) {
        if (successor < blocks.size()) block.successors.push_back(successor);
      }
    }
    const Plan plan = plan_for(blocks);
    std::set<std::pair<uint32_t, bool>> seen;
    ASSERT_FALSE(leaves_work_uncharged(blocks, plan, 0, false, seen)) << function;
    early_charges +=
        std::ranges::any_of(plan.blocks, [](const BlockPlan& block) { return block.charge.has_value(); }) ? 1
                                                                                                          : 0;
  }
  EXPECT_GT(early_charges, 10);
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
  EXPECT_TRUE(is_brief("strtol"));
  EXPECT_FALSE(is_brief("strcmp"));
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
