#include "tools/analysis/call_tree.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>
#include <utility>

#include "tools/export/narrowing.h"

namespace calltape {
namespace {

constexpr FunctionId kFunctions = 5;

struct Sums {
  std::map<std::pair<FunctionId, FunctionId>, uint64_t> edges;
  std::map<FunctionId, int64_t> self_ns;
  std::map<FunctionId, int64_t> total_ns;

  void add(const std::vector<FunctionId>& path, uint64_t calls, int64_t ns) {
    if (calls == 0) return;
    edges[{path.size() > 1 ? path[path.size() - 2] : kNone, path.back()}] += calls;
    self_ns[path.back()] += ns;
    for (const FunctionId function : std::set(path.begin(), path.end())) total_ns[function] += ns;
  }
};

struct Outcome {
  Sums truth;
  Sums found;
  size_t nodes = 0;
  std::vector<std::string> notes;
};

// Functions call each other at random, so nearly every call has a path of its own.
Outcome walk(unsigned seed, CallTreeLimits limits) {
  Catalog catalog;
  catalog.functions.resize(kFunctions);
  catalog.threads.resize(1);
  CallTree tree(catalog, limits);
  Outcome outcome;
  std::mt19937 random(seed);
  std::vector<FunctionId> path;
  for (int step = 0; step < 20'000 || !path.empty(); ++step) {
    Call call;
    if (step < 20'000 && (path.empty() || (path.size() < 40 && random() % 2 == 0))) {
      call.function = path.emplace_back(random() % kFunctions);
      tree.open(call);
    } else {
      call.function = path.back();
      call.self_ns = static_cast<int64_t>(random() % 100);
      tree.close(call);
      outcome.truth.add(path, 1, call.self_ns);
      path.pop_back();
    }
  }
  const std::vector<CallTreeNode> nodes = tree.finish();
  for (uint32_t last = 1; last < nodes.size(); ++last) {
    path.clear();
    for (uint32_t node = last; node != CallTree::kRoot; node = nodes[node].parent)
      path.insert(path.begin(), nodes[node].function);
    outcome.found.add(path, nodes[last].calls, nodes[last].self_ns);
  }
  int64_t all_ns = 0;
  for (const auto& [function, ns] : outcome.truth.self_ns) all_ns += ns;
  EXPECT_EQ(nodes[CallTree::kRoot].total_ns, all_ns);
  outcome.nodes = nodes.size();
  outcome.notes = tree.notes();
  return outcome;
}

TEST(CallTree, FoldingKeepsCallsAndTimes) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Outcome whole = walk(seed, {});
    EXPECT_THAT(whole.notes, testing::IsEmpty());
    for (const CallTreeLimits limits : {CallTreeLimits{.fold_depth = 4}, CallTreeLimits{.fold_paths = 100}}) {
      const Outcome folded = walk(seed, limits);
      EXPECT_LT(folded.nodes, whole.nodes);
      EXPECT_EQ(folded.found.edges, folded.truth.edges);
      EXPECT_EQ(folded.found.self_ns, folded.truth.self_ns);
      EXPECT_EQ(folded.found.total_ns, folded.truth.total_ns);
      EXPECT_THAT(folded.notes, testing::ElementsAre(testing::HasSubstr("folded")));
    }
  }
}

TEST(CallTree, CuttingBoundsTheTreeAndKeepsCallersAndSelfTimes) {
  constexpr size_t kCutNodes = 2 + 2 * kFunctions + kFunctions * kFunctions;
  for (const CallTreeLimits limits : {CallTreeLimits{.cut_depth = 2}, CallTreeLimits{.cut_paths = 30}}) {
    const Outcome cut = walk(1, limits);
    EXPECT_LE(cut.nodes, 30 + kCutNodes);
    EXPECT_EQ(cut.found.edges, cut.truth.edges);
    EXPECT_EQ(cut.found.self_ns, cut.truth.self_ns);
    EXPECT_THAT(cut.notes, testing::ElementsAre(testing::HasSubstr(kCutPathsName)));
  }
}

TEST(DurationCensus, ChoosesTheLeastRoundTimeThatFits) {
  DurationCensus census;
  for (const int64_t ns : {int64_t{-1}, int64_t{0}, int64_t{1'999}, int64_t{2'000}, int64_t{4'999},
                           int64_t{5'000}, int64_t{70'000'000'000}}) {
    census.add(ns);
  }
  EXPECT_THAT(census.choose(9), testing::FieldsAre("1ns", 5));
  EXPECT_THAT(census.choose(4), testing::FieldsAre("2us", 4));
  EXPECT_THAT(census.choose(3), testing::FieldsAre("5us", 2));
  EXPECT_THAT(census.choose(1), testing::FieldsAre("10us", 1));
  EXPECT_THAT(census.choose(0), testing::FieldsAre("100s", 0));
}

}  // namespace
}  // namespace calltape
