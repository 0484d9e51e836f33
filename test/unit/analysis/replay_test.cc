// Folding, and the order of threads.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "test/unit/analysis/script.h"
#include "tools/analysis/replay_sequencer.h"

namespace calltape {
namespace {

using Kind = ReplayLine::Kind;

struct Printed {
  ReplayLine line;  // Without its extras.
  size_t depth;
  std::string detail;
};

// Writes a line as a dot for each level, its name and its repeats.
class Printer final : public ThreadPrinter {
 public:
  Printer(const Script& script, ByteBuffer& out, std::vector<Printed>& lines)
      : script_(script), out_(out), lines_(lines) {}

  void print(const ReplayLine& line, size_t depth) override {
    const std::map<Kind, std::string_view> marks = {
        {Kind::kCall, ""},     {Kind::kBegin, "{"}, {Kind::kEnd, "}"},    {Kind::kCycle, "cycle"},
        {Kind::kWait, "wait"}, {Kind::kGap, "gap"}, {Kind::kMark, "mark"}};
    out_.append(fmt::format("{}{}{}{} ", std::string(std::min<size_t>(depth, 9), '.'),
                            line.function == kNone ? "" : script_.name(line.function), marks.at(line.kind),
                            line.repeats > 1 ? fmt::format("*{}", line.repeats) : ""));
    lines_.push_back({{line.step(), line.repeats, line.count, line.begin_ns, line.time, line.longest,
                       line.longest_begin_ns, nullptr},
                      depth,
                      line.detail() != nullptr ? line.detail()->text : ""});
  }

 private:
  const Script& script_;
  ByteBuffer& out_;
  std::vector<Printed>& lines_;
};

class ReplayTest : public testing::Test {
 protected:
  std::string replay(std::string_view steps) {
    Script script(steps);
    std::string text;
    lines.clear();
    readings = 0;
    options.separator = "| ";
    options.write = [&](std::string_view more) { text += more; };
    options.make_printer = [&](ThreadId /*thread*/, ByteBuffer& out) {
      return std::make_unique<Printer>(script, out, lines);
    };
    std::vector<ThreadId> threads(script.catalog().threads.size());
    std::iota(threads.begin(), threads.end(), 0);
    ReplaySequencer(threads, options).run([&](CallSink& sink) {
      ++readings;
      script.play(sink);
    });
    return text.substr(0, text.size() - 1);
  }

  SequencerOptions options;
  std::vector<Printed> lines;
  int readings = 0;
};

TEST_F(ReplayTest, FoldsRepeatedCallsAndSubtrees) {
  EXPECT_EQ(replay("main( a a a b )"), "main .a*3 .b");
  EXPECT_EQ(replay(repeat("f( a a g( b ) )", 1000)), "f*1000 .a*2 .g ..b");
}

TEST_F(ReplayTest, KeepsWhatDiffersApart) {
  EXPECT_EQ(replay("f( a ) f( b ) f( b b ) f"), "f .a f .b f .b*2 f");
  EXPECT_EQ(replay("f f( 1 )! *f( 1 ) >f( 1 )"), "f f f f");
  EXPECT_EQ(replay("#1 #1 %1 %2"), "gap gap wait*2");
}

TEST_F(ReplayTest, FoldsCycles) {
  EXPECT_EQ(replay("main(" + repeat("a b b c( d )", 1000) + "a )"), "main .cycle*1000 ..a ..b*2 ..c ...d .a");
  EXPECT_EQ(replay(repeat("a b c d e f g h", 3)), "cycle*3 .a .b .c .d .e .f .g .h");
  EXPECT_EQ(replay(repeat("x a b a b a b y", 50)), "cycle*50 .x .cycle*3 ..a ..b .y");
}

TEST_F(ReplayTest, AFoldedLineKeepsItsSlowestCall) {
  EXPECT_EQ(replay("f( g g ) f( g g( 90 ) ) f( g g )"), "f*3 .g*2");
  const ReplayLine& g = lines.at(1).line;
  EXPECT_EQ(g.count, 6);
  EXPECT_EQ(g.time.ns, 95);
  EXPECT_EQ(g.longest.ns, 90);
  EXPECT_EQ(g.longest_begin_ns, 3);
}

TEST_F(ReplayTest, FoldingCanBeTurnedOff) {
  options.folding.fold = false;
  EXPECT_EQ(replay("a a b a b a b"), "a a b a b a b");
}

TEST_F(ReplayTest, ACallTooLargeToHoldGetsAnEndLine) {
  options.folding.most_held_lines = 4;
  EXPECT_EQ(replay("main( a b c d( e ) f f f )"), "main{ .a .b .c .d ..e .f*3 main}");
  EXPECT_EQ(lines.back().line.time.ns, 7);
}

TEST_F(ReplayTest, DeepRecursionTakesAtMostTwoLinesALevel) {
  constexpr size_t kDepth = 100'000;
  replay(repeat("f(", kDepth) + repeat(")", kDepth));
  EXPECT_EQ(lines.at(kDepth - 1).depth, kDepth - 1);
  EXPECT_LE(lines.size(), 2 * kDepth);
}

TEST_F(ReplayTest, TextOfSeveralBlocksStaysInOrder) {
  constexpr size_t kCalls = 2500;
  const std::string name(1000, 'n');
  options.folding = {.fold = false, .most_held_lines = 100};
  const std::string text = replay(repeat(name, kCalls) + "@1" + repeat(name, kCalls) + "b @0 a");
  ASSERT_GT(text.size(), 4 * BackgroundWriter::kBlockBytes);
  const std::string names = repeat(name, kCalls).substr(1);
  EXPECT_TRUE(text == names + "a | " + names + "b");
}

TEST_F(ReplayTest, ThreadsComeOneAfterTheOther) {
  const std::string_view steps = "a( @1 b( @3 d . @1 c ) @0 a ) . @4 e @1 b";
  const std::string_view expected = "a .a | b .c b | d | e";
  EXPECT_EQ(replay(steps), expected);
  EXPECT_EQ(readings, 1);
  options.most_held_bytes = 0;
  EXPECT_EQ(replay(steps), expected);
  EXPECT_GT(readings, 1);
}

std::string random_calls(std::mt19937& random, int depth) {
  std::string steps;
  for (auto groups = random() % 4; depth > 0 && groups > 0; --groups) {
    std::string group;
    for (auto calls = 1 + random() % 3; calls > 0; --calls) {
      const char name = "abc"[random() % 3];
      group += fmt::format(" {}( 1 {} )", name, random_calls(random, depth - 1));
    }
    steps += repeat(group, 1 + random() % 3);
  }
  return steps;
}

// The calls that the lines from `next` on at this depth stand for, as `0(1()1())`. Checks counts on the way.
std::string unfold(const std::vector<Printed>& lines, size_t& next, size_t depth, uint64_t outer_count) {
  std::string calls;
  while (next < lines.size() && lines[next].depth == depth) {
    const ReplayLine& line = lines[next++].line;
    if (line.kind == Kind::kEnd) continue;
    EXPECT_EQ(line.count, outer_count * line.repeats);
    const std::string inside = unfold(lines, next, depth + 1, line.count);
    for (uint64_t i = 0; i < line.repeats; ++i) {
      calls += line.kind == Kind::kCycle ? inside : fmt::format("{}({})", line.function, inside);
    }
  }
  return calls;
}

TEST_F(ReplayTest, UnfoldingGivesBackEveryCallAndAllTime) {
  std::mt19937 random(1);
  const auto outcome = [&](const std::string& steps, FoldOptions folding) {
    options.folding = folding;
    replay(steps);
    int64_t outermost_ns = 0;
    for (const Printed& printed : lines) outermost_ns += printed.depth == 0 ? printed.line.time.ns : 0;
    size_t next = 0;
    return std::pair(unfold(lines, next, 0, 1), outermost_ns);
  };
  for (int round = 0; round < 100; ++round) {
    const std::string steps = random_calls(random, 3);
    const auto truth = outcome(steps, {.fold = false});
    for (const size_t held : {1, 7, 40, 100'000}) ASSERT_EQ(outcome(steps, {.most_held_lines = held}), truth);
  }
}

TEST_F(ReplayTest, FoldsOnlyWhatHasEqualValues) {
  EXPECT_EQ(replay("a( =1 ) a( =1 ) a( =2 ) a( ) b( a( =1 ) ) b( a( =2 ) )"), "a*2 a a b .a b .a");
  EXPECT_EQ(lines[1].detail, "(id=2)");
  EXPECT_EQ(replay("a( :x :x :y )"), "a .mark*2 .mark");
}

}  // namespace
}  // namespace calltape
