// Which call a value belongs to, and what it reads as. Marks and counters too.
#include <gmock/gmock.h>

#include <bit>

#include "test/unit/calls/scripted_tape.h"

namespace calltape {
namespace {

using abi::Capture;
using abi::SiteKind;
using abi::value_place;
using instrument::Signature;
using instrument::ValueLayout;
using runtime::reading_data;
using Kind = ValueLayout::Kind;
using Read = runtime::Reading;

constexpr uint32_t kFirst = value_place(0, 0);
constexpr uint32_t kResult = value_place(abi::kResultIndex, 0);
constexpr int64_t kHandler = 4000;
constexpr int64_t kFiber = 1 << 28;

ValueLayout layout(Kind kind, const std::string& name, uint32_t bits, uint32_t bit_offset = 0) {
  ValueLayout value;
  value.kind = kind;
  value.name = name;
  value.bits = bits;
  value.bit_offset = bit_offset;
  return value;
}

ValueLayout structure(const std::string& name, std::vector<ValueLayout> fields) {
  ValueLayout value = layout(Kind::kStruct, name, 0);
  value.fields = std::move(fields);
  return value;
}

Signature int_to_int() { return {{layout(Kind::kSigned, "n", 32)}, layout(Kind::kSigned, "", 32)}; }

// Has `int f(int n)` and `void say(const char* text)`.
ScriptedTape program() {
  ScriptedTape tape;
  tape.signature("f", int_to_int()).signature("say", {{layout(Kind::kText, "text", 64)}, std::nullopt});
  return tape;
}

ScriptedTape& text(ScriptedTape& tape, std::string_view bytes, Read reading = Read::kWhole,
                   Capture capture = Capture::kCString) {
  return tape.byte_notes(bytes).piece("say", kFirst, reading_data(reading, bytes.size()), capture);
}

std::string tree(ScriptedTape& tape) { return Reading(tape).tree; }

// The argument of `say`, given as these bytes.
std::string shown(const ValueLayout& argument, std::string_view bytes, Read reading = Read::kWhole) {
  ScriptedTape tape;
  tape.signature("say", {{argument}, std::nullopt}).enter("say", 0);
  const std::string all = tree(text(tape, bytes, reading, Capture::kBytes).exit("say", 0));
  return all.substr(7, all.size() - 11);
}

TEST(Values, NumbersComeFromTheirWords) {
  const auto weight = std::bit_cast<uint64_t>(2.5);
  ScriptedTape tape;
  tape.signature("g", {{layout(Kind::kSigned, "small", 8), layout(Kind::kUnsigned, "big", 64),
                        layout(Kind::kFloat, "weight", 64), layout(Kind::kFloat, "share", 32),
                        layout(Kind::kPointer, "half", 64)},
                       layout(Kind::kBool, "", 8),
                       true});
  tape.enter("g", 0)
      .piece("g", kFirst, 0x123456fe)
      .piece("g", value_place(1, 0), ~0U)
      .piece("g", value_place(1, 4), ~0U);
  tape.piece("g", value_place(2, 0), static_cast<uint32_t>(weight))
      .piece("g", value_place(2, 4), weight >> 32);
  tape.piece("g", value_place(3, 0), std::bit_cast<uint32_t>(0.1F)).piece("g", value_place(4, 0), 16);
  const Reading reading(tape.piece("g", kResult, 0xfe).exit("g", 0));
  EXPECT_EQ(reading.tree,
            "g( {(small=-2, big=18446744073709551615, weight=2.5, share=0.1, half=?, ...) = false} )");
  EXPECT_EQ(reading.catalog.threads[0].events, 2);
  EXPECT_THAT(reading.catalog.functions[0].value_names,
              testing::ElementsAre("small", "big", "weight", "share", "half", "return"));
}

TEST(Values, StructsHaveFieldsBitFieldsAndArrays) {
  ValueLayout color = layout(Kind::kSigned, "color", 8, 16);
  color.enumerators = {{"RED", 0xff}};
  const ValueLayout packed =
      structure("p", {layout(Kind::kSigned, "a", 3), layout(Kind::kUnsigned, "b", 9, 3), color,
                      layout(Kind::kChar, "c", 8, 24)});
  EXPECT_EQ(shown(packed, "\x0f\x08\xff\n"), "p={a=-1, b=257, color=RED, c='\\n'}");
  EXPECT_EQ(shown(packed, "\x0f\x08\x05"), "p={a=-1, b=257, color=5, c=?}");
  EXPECT_EQ(shown(packed, "", Read::kUnreadable), "p=?");
  EXPECT_EQ(shown(packed, "", Read::kNull), "p=NULL");
  EXPECT_EQ(shown(structure("empty", {}), ""), "empty={}");
  const ValueLayout name = structure(
      "s", {layout(Kind::kChar, "", 8), layout(Kind::kChar, "", 8, 8), layout(Kind::kChar, "", 8, 16)});
  EXPECT_EQ(shown(name, std::string_view("a\0z", 3)), R"(s="a")");
  EXPECT_EQ(shown(name, "abc"), R"(s="abc")");
}

TEST(Values, AStringIsWholeCutNullOrAnAddress) {
  const auto say = [](std::string_view bytes, Read reading, Capture capture = Capture::kCString) {
    ScriptedTape tape = program();
    tape.enter("say", 0).piece("say", kFirst, 0x10).piece("say", value_place(0, 4), 0);
    return tree(text(tape, bytes, reading, capture).exit("say", 0));
  };
  EXPECT_EQ(say("a \"long\"\x1b\\ one", Read::kWhole), R"(say( {(text="a \"long\"\x1b\\ one")} ))");
  EXPECT_EQ(say("", Read::kWhole), R"(say( {(text="")} ))");
  EXPECT_EQ(say("abc", Read::kCut), R"(say( {(text="abc"...)} ))");
  EXPECT_EQ(say("", Read::kNull), "say( {(text=NULL)} )");
  EXPECT_EQ(say("", Read::kUnreadable), "say( {(text=0x10)} )");
  EXPECT_EQ(say("", Read::kUnreadable, Capture::kPointerThenSize), "say( {(text=?)} )");
}

TEST(Values, AHandlerMayComeBetweenAnyTwoWords) {
  const auto handler = [](ScriptedTape& tape, bool ends_silently) {
    tape.enter("f", kHandler).piece("f", kFirst, 8).enter("say", kHandler + 16);
    text(tape, "from the handler").exit("say", kHandler + 16);
    if (ends_silently) {
      tape.tail("f", kHandler, "write").out("f", kHandler, "write");
    } else {
      tape.piece("f", kResult, 9).exit("f", kHandler);
    }
  };
  const std::vector<std::function<void(ScriptedTape&)>> steps = {
      [](ScriptedTape& tape) { tape.enter("f", 0); },
      [](ScriptedTape& tape) { tape.piece("f", kFirst, 1); },
      [](ScriptedTape& tape) { tape.enter("say", 16); },
      [](ScriptedTape& tape) { tape.byte_notes("seven b"); },
      [](ScriptedTape& tape) { tape.byte_notes("ytes"); },
      [](ScriptedTape& tape) { tape.piece("say", kFirst, 11, Capture::kCString); },
      [](ScriptedTape& tape) { tape.exit("say", 16); },
      [](ScriptedTape& tape) { tape.piece("f", kResult, 2); }};
  for (size_t place = 0; place < 2 * steps.size(); ++place) {
    ScriptedTape tape = program();
    for (size_t step = 0; step < steps.size(); ++step) {
      steps[step](tape);
      if (step == place / 2) handler(tape, place % 2 == 1);
    }
    const std::string all = tree(tape.exit("f", 0));
    for (const char* part : {R"({(text="seven bytes")})", R"({(text="from the handler")})", "{(n=1) = 2}",
                             place % 2 == 1 ? "{(n=8) = ?}" : "{(n=8) = 9}"})
      EXPECT_THAT(all, testing::HasSubstr(part)) << place;
  }
}

TEST(Values, AResultIsNotThatOfACalleeThatReturnedSilently) {
  EXPECT_EQ(tree(program()
                     .enter("f", 0)
                     .piece("f", kFirst, 1)
                     .enter("f", 16)
                     .piece("f", kFirst, 2)
                     .tail("f", 16, "abs")
                     .out("f", 16, "abs")
                     .piece("f", kResult, 3)
                     .exit("f", 0)),
            "f( f( {(n=2) = ?} )? {(n=1) = 3} )");
}

TEST(Values, ACallThatDoesNotReturnHasNoResult) {
  EXPECT_EQ(tree(program()
                     .enter("f", 0)
                     .piece("f", kFirst, 1)
                     .tail("f", 0, "f")
                     .enter("f", 0)
                     .piece("f", kFirst, 2)
                     .enter("f", 16)
                     .piece("f", kFirst, 3)
                     .out("f", 16, "__cxa_throw")
                     .event(SiteKind::kLanded, "f", 0, "", abi::kLandingPad)
                     .piece("f", kResult, 4)
                     .exit("f", 0)),
            "f( >f( f( {(n=3) = ?} )! {(n=2) = 4} ) {(n=1) = ?} )");
}

TEST(Values, TheResultOfALoopThatWasRecursionIsTheFirstCalls) {
  ScriptedTape tape = program();
  tape.enter("f", 0);
  for (uint32_t n = 3; n > 0; --n) tape.event(SiteKind::kAgain, "f", 0).piece("f", kFirst, n);
  EXPECT_EQ(tree(tape.piece("f", kResult, 6).exit("f", 0)),
            "f( >f( {(n=2) = ?} ) >f( {(n=1) = ?} ) {(n=3) = 6} )");
}

TEST(Values, FibersKeepTheirOwn) {
  ScriptedTape tape = program();
  const auto begin = [&](int64_t stack, uint32_t n) {
    tape.enter("f", stack).piece("f", kFirst, n).enter("yield", stack + 16);
    tape.tail("yield", stack + 16, "swapcontext").out("yield", stack + 16, "swapcontext");
  };
  begin(0, 1);
  begin(kFiber, 2);
  tape.piece("f", kResult, 10).exit("f", 0).piece("f", kResult, 20).exit("f", kFiber);
  EXPECT_THAT(tree(tape), testing::EndsWith("+f( +yield( )? {(n=1) = 10} ) +f( +yield( )? {(n=2) = 20} )"));
}

TEST(Values, WhatAGapOrPauseCutsIsUnavailable) {
  ScriptedTape tape = program();
  tape.enter("say", 0).byte_notes("the old").next_chunk(5).byte_notes("end").piece("say", kFirst, 10,
                                                                                   Capture::kCString);
  EXPECT_EQ(tree(tape.exit("say", 0)), "say( {(text=?)} )u ^say( {(text=?)} )");
  EXPECT_EQ(
      tree(program().enter("f", 0).piece("f", kFirst, 1).piece("f", kResult, 2).resumed(50).exit("f", 0)),
      "f( {(n=1) = ?} )u | ^f( {(n=?) = ?} )");
  EXPECT_EQ(tree(program().next_chunk(5).piece("f", kFirst, 1).piece("f", kResult, 2).exit("f", 0)),
            "^f( {(n=?) = 2} )");
}

TEST(Values, AChosenCalleeIsACallWithItsOwn) {
  ScriptedTape tape;
  const auto piece = [&](const std::string& callee, uint32_t place, uint32_t data) {
    tape.piece("main", place, data, Capture::kWord, callee);
  };
  const auto out = [&](const std::string& callee) {
    tape.event(SiteKind::kOut, "main", 0, callee, abi::kChosen);
  };
  tape.signature("main", int_to_int(), "close").signature("main", int_to_int(), "sleep").enter("main", 0);
  piece("close", kFirst, 3);
  out("close");
  piece("close", kResult, ~0U);
  tape.back("main", 0).out("main", 0, "puts").back("main", 0);
  // This callee turns out to be traced, and so has no out event.
  piece("own", kFirst, 4);
  tape.call("own", 16);
  piece("own", kResult, 5);
  out("sleep");
  tape.back("main", 0);
  piece("sleep", kFirst, 6);
  out("sleep");
  EXPECT_EQ(tree(tape), "main( close( {(n=3) = -1} ) own( ) sleep( {(n=?) = ?} ) sleep( {(n=6) = ?} )u )u");
}

TEST(Values, TheyTakeNoPlaceInTime) {
  ScriptedTape tape = program();
  tape.enter("main", 0).stamp(100).enter("say", 16);
  text(tape, std::string(64, 'x')).exit("say", 16).call("g", 16).stamp(140).exit("main", 0);
  const Reading reading(tape);
  EXPECT_EQ(reading.closed.find("say")->second.begin_ns, 110);
  EXPECT_EQ(reading.closed.find("say")->second.end_ns, 120);
  EXPECT_EQ(reading.closed.find("g")->second.begin_ns, 130);
}

TEST(Marks, ComeInTheirPlace) {
  ScriptedTape tape;
  tape.mark("")
      .stamp(5)
      .enter("main", 0)
      .call("g", 16)
      .byte_notes("interru")
      .enter("h", kHandler)
      .counter("queue length", 2.5)
      .stamp(9);
  tape.exit("h", kHandler).byte_notes("pted").word(runtime::note_word(runtime::Note::kMark, 11)).stamp(20);
  const Reading reading(tape.exit("main", 0));
  EXPECT_EQ(reading.tree, R"("" main( g( ) h( queue length=2.5 ) "interrupted" ))");
  EXPECT_EQ(reading.catalog.threads[0].marks, 2);
  EXPECT_EQ(reading.catalog.threads[0].counter_values, 1);
}

TEST(Marks, OneWithoutAllItsTextIsCountedAsLost) {
  const Reading reading(ScriptedTape()
                            .next_chunk(1)
                            .byte_notes("end")
                            .word(runtime::note_word(runtime::Note::kMark, 10))
                            .call("g", 0));
  EXPECT_EQ(reading.tree, "g( )");
  EXPECT_THAT(reading.catalog.problems,
              testing::Contains(testing::HasSubstr("1 marks or counter values are lost")));
}

}  // namespace
}  // namespace calltape
