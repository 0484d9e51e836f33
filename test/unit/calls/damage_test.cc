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
  tape.packet().mutable_slow_call()->set_process(ScriptedTape::kProcess);
  tape.packet().mutable_switched_off()->set_process(ScriptedTape::kProcess);
  return tape.mark("end").exit("main", 0).bytes();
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
  EXPECT_EQ(reading.tree, R"(main( f( ) f( ) f( ) "end" ))");
  EXPECT_FALSE(reading.catalog.damaged);
  EXPECT_TRUE(reading.catalog.problems.empty());
}

// A 32-bit processor stores a word in two steps, and a signal may end the process in between.
TEST(Damage, HalfAWordIsNone) {
  ScriptedTape tape;
  tape.enter("main", 0).enter("f", 16).word(runtime::event_word(0, ScriptedTape::kStackTop - 32));
  const Reading reading(tape.call("handler", 512));
  EXPECT_EQ(reading.tree, "main( f( handler( ) )u )u");
  EXPECT_EQ(reading.catalog.lost_events, 0);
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

void add_any_rare_word(ScriptedTape& tape, std::mt19937& random, const std::string& function,
                       const std::string& callee, int64_t ticks) {
  const uint32_t place =
      abi::value_place(random() % 2 == 0 ? random() % 3 : abi::kResultIndex, random() % 20 * 4);
  const uint32_t data = runtime::reading_data(static_cast<runtime::Reading>(random() % 5), random() % 80);
  switch (random() % 16) {
    case 0:
      tape.resumed(ticks, random() % 2);
      break;
    case 1:
      tape.next_chunk(1 + random() % 9, ticks);
      break;
    case 2:
      tape.mark("a mark");
      break;
    case 3:
      tape.word(runtime::note_word(static_cast<runtime::Note>(random() % 3), random() % 20));
      break;
    default:
      tape.byte_notes(std::string(random() % 80, 'x'));
      tape.piece(function, place, data, static_cast<abi::Capture>(random() % 8),
                 random() % 2 == 0 ? "" : callee);
  }
}

// Reading checks that calls nest and that time never runs backwards.
TEST(Damage, AnyEventsGiveNestedCalls) {
  using Kind = instrument::ValueLayout::Kind;
  const auto layout = [](Kind kind, uint32_t bit_offset, uint32_t bits) {
    instrument::ValueLayout value;
    value.kind = kind;
    value.bit_offset = bit_offset;
    value.bits = bits;
    return value;
  };
  const instrument::Signature signature{{layout(Kind::kText, 0, 64), layout(Kind::kSigned, 500, 64)},
                                        layout(Kind::kFloat, 3, 32)};
  const std::array<std::string, 6> callees = {"qsort", "swapcontext", "longjmp", "__cxa_throw", "read", "f1"};
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    ScriptedTape tape;
    size_t entered = 0;
    const bool rare_words = seed % 2 == 0;
    if (rare_words) {
      tape.signature("f0", signature).signature("f1", signature, "read");
      proto::SlowCall& slow = *tape.packet().mutable_slow_call();
      slow.set_process(ScriptedTape::kProcess);
      slow.set_thread(1);
      slow.set_function("f0");
      slow.set_begin_ticks(random() % 3000);
      slow.set_end_ticks(random() % 8000);
    }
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
      if (rare_words && random() % 4 == 0) add_any_rare_word(tape, random, function, "read", step * 10);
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
