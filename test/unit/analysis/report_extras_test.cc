// Histogram bins, stack use and suggested rules.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>

#include "test/unit/analysis/script.h"
#include "tools/analysis/rule_suggestions.h"
#include "tools/analysis/stack_use.h"

namespace calltape {
namespace {

using testing::ElementsAre;

TEST(Histogram, CoarseBinsAdjoinAndHoldEachDuration) {
  for (const int64_t longest : {int64_t{1'003}, int64_t{5'000}, int64_t{90'000'000'000}}) {
    for (const size_t count : {3, 1000}) {
      Histogram histogram;
      for (size_t call = 1; call < count; ++call) histogram.add({1'000, false});
      histogram.add({longest, true});
      const std::vector<Histogram::Bin> bins = histogram.coarse_bins(30);
      EXPECT_LE(bins.size(), 30);
      EXPECT_TRUE(bins.front().from_ns <= 1'000 && 1'000 < bins.front().to_ns);
      EXPECT_TRUE(bins.back().from_ns <= longest && longest < bins.back().to_ns);
      EXPECT_EQ(bins.back().estimated, 1);
      uint64_t sum = 0;
      for (size_t index = 0; index < bins.size(); ++index) {
        sum += bins[index].count;
        EXPECT_TRUE(index == 0 || bins[index].from_ns == bins[index - 1].to_ns);
      }
      EXPECT_EQ(sum, count);
    }
  }
}

// A function's name ends with the address of its frame: `f1000`. `g` has a frame 16 bytes below its caller's.
class Addresses final : public CallSink {
 public:
  static std::vector<std::string> stacks(const std::string& steps) {
    Script script(steps);
    Addresses addresses(script);
    script.play(addresses);
    for (ThreadId id = 0; id < script.catalog().threads.size(); ++id) addresses.use_.thread_ended(id);
    std::vector<std::string> lines;
    for (const DeepestStack& stack : addresses.use_.finish()) {
      std::string& line =
          lines.emplace_back(fmt::format("@{} {}{}{}:", stack.thread, stack.own_stack ? "" : "other ",
                                         stack.bytes, stack.partial ? "+" : ""));
      for (const StackShare& share : stack.chain)
        line += fmt::format(" {}x{}={}", script.name(share.function), share.frames, share.bytes);
    }
    return lines;
  }

  void open(const Call& bare) override {
    const std::string name = script_.name(bare.function);
    Call call = bare;
    call.address = by_depth_[bare.depth] =
        name == "g" ? by_depth_[bare.depth - 1] - 2 : static_cast<uint32_t>(std::stoull(name.substr(1)) / 8);
    use_.open(call);
  }
  void close(const Call& call) override { use_.close(call); }

 private:
  explicit Addresses(Script& script) : script_(script), use_(script.catalog()) {}

  Script& script_;
  StackUse use_;
  std::map<uint32_t, uint32_t> by_depth_;
};

TEST(StackUse, KeepsTheChainWithMostBytesNotMostCalls) {
  EXPECT_THAT(Addresses::stacks("m8000( g( g( g ) ) a7960( b4000 ) g ) @1 ^t800( g( g( g ) ) )"),
              ElementsAre("@0 4000: m8000x1=40 a7960x1=3960 b4000x1=0", "@1 48+: t800x1=16 gx3=32"));
}

TEST(StackUse, AddressesMayWrapAround) {
  EXPECT_THAT(Addresses::stacks("m8( g( g ) )"), ElementsAre("@0 32: m8x1=16 gx2=16"));
}

TEST(StackUse, SignalStacksAndFibersAreApart) {
  EXPECT_THAT(Addresses::stacks("m90000000( g( s8000( g( g ) ) ) )"),
              ElementsAre("@0 other 32: s8000x1=16 gx2=16", "@0 16: m90000000x1=16 gx1=0"));
  EXPECT_THAT(Addresses::stacks("m8000( s9000( g ) )"),
              ElementsAre("@0 other 16: s9000x1=16 gx1=0", "@0 0: m8000x1=0"));
  EXPECT_THAT(Addresses::stacks("m8000( )s f4000( )s +m8000( g )s +f4000( g( g ) ) +m8000( )"),
              ElementsAre("@0 other 32: f4000x1=16 gx2=16", "@0 16: m8000x1=16 gx1=0"));
  EXPECT_THAT(Addresses::stacks("m9000000( a5000000 )"),
              ElementsAre("@0 4000000: m9000000x1=4000000 a5000000x1=0"));
}

using Obstacle = Suggestion::Obstacle;

std::vector<Suggestion> suggest(Script& script, const Catalog& catalog) {
  RuleAdviser adviser(catalog);
  script.play(adviser);
  return adviser.finish().functions;
}

TEST(SuggestedRules, AreForShortFrequentFunctionsBestFirst) {
  Script script("main( rare" +
                repeat("tiny( 3 ) tiny( 3 ) small( 20 ) long( 500 ) wrapper( long( 500 ) )", 1000) + ")");
  std::vector<std::string> patterns;
  for (const Suggestion& one : suggest(script, script.catalog())) patterns.push_back(one.pattern);
  EXPECT_THAT(patterns, ElementsAre("tiny", "small"));
}

TEST(SuggestedRules, StopWhenTheyHideTooMuch) {
  Script script(repeat("tiny( 3 ) a( 80 ) b( 90 )", 1000) + "tiny( 50000 )");
  std::vector<bool> within;
  for (const Suggestion& one : suggest(script, script.catalog())) within.push_back(one.within_budget);
  EXPECT_THAT(within, ElementsAre(true, true, false));
}

TEST(SuggestedRules, LeaveWhatWouldCostMore) {
  Script script(repeat("*target( 1 ) far out self( self ) fine", 1000));
  Catalog catalog = script.catalog();
  catalog.functions[script.function("far")].called_from_afar = true;
  catalog.functions[script.function("out")].calls_out = true;
  std::map<std::string, Obstacle> obstacles;
  for (const Suggestion& one : suggest(script, catalog)) obstacles[script.name(one.function)] = one.obstacle;
  EXPECT_EQ(obstacles, (std::map<std::string, Obstacle>{{"target", Obstacle::kCalledThroughPointer},
                                                        {"far", Obstacle::kCalledFromAfar},
                                                        {"out", Obstacle::kCallsOut},
                                                        {"self", Obstacle::kRecursive},
                                                        {"fine", Obstacle::kNone}}));
}

TEST(SuggestedRules, PatternsSelectOneFunction) {
  const std::string long_type(80, 'T');
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"get(char*)", R"(get(char\*))"},
      {"get(char const*)", R"(get(char const\*))"},
      {"V::operator*()", R"(V::operator\*())"},
      {"V::operator[](int)", R"(V::operator\[](int))"},
      {"a #b", R"(a \#b)"},
      {"file:x", R"(\file:x)"},
      {"'q'", R"(\'q')"},
      {"line\nskip main", "line*skip main"},
      {"größe", "größe"},
      {"void only<" + long_type + ">()", "only"},
      {"void twice<" + long_type + ">()", "void twice<" + long_type + ">()"},
      {"void twice<int>()", "void twice<int>()"},
      {"get", "none"},  // It is also the short name of the first two.
      {"D::~D()", "none"},
      {"D::~D() [clone .deleting]", "none"}};
  std::vector<Function> functions;
  functions.reserve(cases.size());
  for (const auto& [name, pattern] : cases) functions.push_back({name, "one.cc"});
  for (FunctionId id = 0; id < cases.size(); ++id)
    EXPECT_EQ(exact_pattern(functions, id).value_or("none"), cases[id].second);
}

}  // namespace
}  // namespace calltape
