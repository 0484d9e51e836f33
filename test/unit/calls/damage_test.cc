// A tape that is not as it was written gives what can be read and says so.
#include <gmock/gmock.h>

#include <random>

#include "test/unit/calls/scripted_tape.h"
#include "tools/tape/framing.h"

namespace calltape {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string sample() {
  ScriptedTape tape;
  tape.enter("main", 0);
  for (int chunk = 1; chunk <= 3; ++chunk) tape.call("f", 16).stamp(100 * chunk).next_chunk();
  return tape.exit("main", 0).bytes();
}

void expect_noticed(const std::string& bytes, size_t where) {
  try {
    const Reading reading(bytes);
    EXPECT_TRUE(reading.catalog.damaged && !reading.catalog.problems.empty()) << "at " << where;
    EXPECT_LE(reading.closed.count("f"), 3) << "at " << where;
  } catch (const std::runtime_error& error) {
    EXPECT_LT(where, 32) << error.what();
  }
}

TEST(Damage, TheSampleIsWhole) {
  const Reading reading(sample());
  EXPECT_EQ(reading.tree, "main( f( ) f( ) f( ) )");
  EXPECT_FALSE(reading.catalog.damaged);
  EXPECT_TRUE(reading.catalog.problems.empty());
}

TEST(Damage, EveryCutIsNoticed) {
  const std::string whole = sample();
  for (size_t size = 0; size < whole.size(); ++size) expect_noticed(whole.substr(0, size), size);
  const Reading reading(whole.substr(0, whole.size() - 12));
  EXPECT_EQ(reading.closed.count("f"), 3);
  EXPECT_THAT(reading.catalog.problems, Contains(HasSubstr("cut short")));
}

TEST(Damage, EveryChangedByteIsNoticed) {
  const std::string whole = sample();
  std::mt19937 random(1);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 1 << random() % 8);
    expect_noticed(changed, at);
  }
}

TEST(Damage, EveryMissingPacketIsNoticed) {
  const std::string whole = sample();
  for (size_t at = 0; at < whole.size();) {
    const size_t size = *framed_size(std::string_view(whole).substr(at));
    const Reading reading(whole.substr(0, at) + whole.substr(at + size));
    EXPECT_TRUE(reading.catalog.damaged) << "at " << at;
    at += size;
  }
}

TEST(Damage, ATapeGivenTwiceCountsOnce) {
  const Reading reading(sample() + sample());
  EXPECT_EQ(reading.closed.count("f"), 3);
  EXPECT_THAT(reading.catalog.problems, Contains(HasSubstr("count once")));
}

TEST(Damage, OtherFilesAreRefusedByName) {
  proto::Packet newer;
  newer.mutable_header()->set_magic("calltape");
  newer.mutable_header()->set_version(runtime::kTapeVersion + 1);
  EXPECT_THAT([&] { Reading(frame(newer)).closed.clear(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("needs a newer calltape")));
  EXPECT_THAT([] { Reading("").closed.clear(); }, ThrowsMessage<std::runtime_error>(HasSubstr("is empty")));
  EXPECT_THAT([] { Reading(std::string(100'000, 'x')).closed.clear(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("not a calltape tape")));
}

// Reading checks that calls nest and that no time is negative.
TEST(Damage, AnyEventsGiveNestedCalls) {
  const std::array<std::string, 6> callees = {"qsort", "swapcontext", "longjmp", "__cxa_throw", "read", "f1"};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    ScriptedTape tape;
    size_t entered = 0;
    for (int step = 0; step < 500; ++step) {
      const std::string function = fmt::format("f{}", random() % 3);
      const int64_t depth = random() % 4 * 16 + (random() % 8 == 0 ? 1 << 28 : 0);
      const auto kind = static_cast<abi::SiteKind>(1 + random() % 10);
      tape.thread(1 + random() % 2);
      if (kind == abi::SiteKind::kEnter || random() % 3 == 0) {
        tape.enter(function, depth);
        ++entered;
      } else if (kind != abi::SiteKind::kAgain) {
        tape.event(kind, function, depth, callees[random() % callees.size()], random() % 2);
      }
      if (kind == abi::SiteKind::kIndirect) tape.target(function);
      if (random() % 4 == 0) tape.stamp(step * 10 + random() % 2000);
    }
    const Reading reading(tape);
    EXPECT_EQ(std::ranges::count_if(reading.closed, [](const auto& call) { return call.second.is_new(); }),
              entered)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace calltape
