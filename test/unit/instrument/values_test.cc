#include "instrument/values.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace calltape::instrument {
namespace {

using abi::Capture;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using Base = PieceOperand::Base;
using Kind = ValueLayout::Kind;

Target x86() { return find_target("x86_64-linux-gnu", 64, false).value_or(Target{}); }

ValueLayout string_view_layout() {
  ValueLayout view = scalar_layout(Kind::kOpaque, 128);
  view.kind = Kind::kStruct;
  add_field(view, scalar_layout(Kind::kUnsigned, 64), "_M_len", 0);
  add_field(view, scalar_layout(Kind::kText, 64), "_M_str", 64);
  return standard_layout(x86(), view, "basic_string_view", true);
}

// struct { const char* name; <4 bytes unused>; Colour colour : 3; std::string_view view; }
ValueLayout record_layout() {
  ValueLayout colour = scalar_layout(Kind::kSigned, 32);
  colour.enumerators = {{"kRed", 1}, {"kNone", UINT64_MAX}};
  ValueLayout record = scalar_layout(Kind::kOpaque, 256);
  record.kind = Kind::kStruct;
  add_field(record, scalar_layout(Kind::kText, 64), "name", 0);
  add_field(record, narrowed(colour, 3), "colour", 96);
  add_field(record, string_view_layout(), "view", 128);
  return record;
}

Signature sample() {
  return {{named(record_layout(), "12 3", "a\n\"b"), reference_layout(x86(), record_layout(), true)},
          scalar_layout(Kind::kFloat, 64),
          true};
}

TEST(Signature, SurvivesItsEncoding) {
  EXPECT_EQ(decode_signature(encode(sample())), sample());
  EXPECT_EQ(decode_signature(encode({})), Signature());
}

TEST(Signature, IsRefusedWhenCutOrExtended) {
  const std::string text = encode(sample());
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_FALSE(decode_signature(text.substr(0, size))) << size;
  EXPECT_FALSE(decode_signature(text + "0 "));
}

TEST(Signature, IsRefusedWhenItsNumbersAreOutOfRange) {
  for (const char* text : {"18446744073709551615 ", "99999999999999999999 0 0 ", "-1 0 0 ", "0x0x0x",
                           "0 0 2 ", "1 9 0 0 0 0 0 0 0 0 0 0 ", "1 1 18446744073709551615 a"}) {
    EXPECT_FALSE(decode_signature(text)) << text;
  }
  ValueLayout deep;
  for (int level = 0; level < 20; ++level) deep.fields = std::vector{deep};
  EXPECT_FALSE(decode_signature(encode({{deep}, std::nullopt})));
}

TEST(Layouts, NestNoDeeperThanTheEncodingAllows) {
  ValueLayout inner = scalar_layout(Kind::kSigned, 32);
  for (int level = 0; level < 40; ++level) {
    ValueLayout outer = scalar_layout(Kind::kStruct, 32);
    add_field(outer, inner, "inner", 0);
    inner = array_layout(outer, 32);
  }
  EXPECT_TRUE(decode_signature(encode({{inner}, std::nullopt})));
}

TEST(Layouts, CutEnumeratorsToTheirBitField) {
  EXPECT_THAT(record_layout().fields[1].enumerators,
              ElementsAre(FieldsAre("kRed", 1), FieldsAre("kNone", 7)));
}

TEST(Layouts, SpellTypesAlikeForBothCompilers) {
  EXPECT_EQ(named({}, "", "const long long unsigned int *").type, "const unsigned long long*");
  EXPECT_EQ(named({}, "", "long long int").type, "long long");
  EXPECT_EQ(named({}, "__fd", "").name, "fd");
}

TEST(Pieces, OfAValueAreItsUsedWordsAndItsTexts) {
  const auto word = [](uint32_t offset) {
    return FieldsAre(Capture::kWord, abi::value_place(2, offset), PieceOperand{Base::kBytes, offset, 4},
                     PieceOperand());
  };
  EXPECT_THAT(pieces(x86(), record_layout(), 2),
              ElementsAre(word(0), word(4), word(12),
                          FieldsAre(Capture::kCString, abi::value_place(2, 0),
                                    PieceOperand{Base::kBytes, 0, 8}, PieceOperand()),
                          FieldsAre(Capture::kSizedText, abi::value_place(2, 16),
                                    PieceOperand{Base::kBytes, 24, 8}, PieceOperand{Base::kBytes, 16, 8})));
  EXPECT_THAT(pieces(x86(), scalar_layout(Kind::kFloat, 128), 0), IsEmpty());
}

TEST(Pieces, OfABigEndianValueCountFromItsLastByte) {
  const Target sparc = find_target("sparc64-linux-gnu", 64, true).value_or(Target{});
  const ValueLayout record = as_little_endian(sparc, record_layout());
  EXPECT_EQ(record.fields[1].bit_offset, 256 - 96 - 3);
  EXPECT_THAT(
      pieces(sparc, record, 0).back(),
      FieldsAre(Capture::kSizedText, 0, PieceOperand{Base::kBytes, 0, 8}, PieceOperand{Base::kBytes, 8, 8}));
  // A hook that reads memory needs the true offset.
  EXPECT_THAT(
      pieces(sparc, as_little_endian(sparc, reference_layout(sparc, record_layout(), true)), 0).back(),
      FieldsAre(Capture::kSizeThenPointer, 0, PieceOperand{Base::kBytes, 0, 8, 16}, PieceOperand()));
}

TEST(Pieces, OfAReferenceAreAllReadSafely) {
  EXPECT_THAT(
      pieces(x86(), reference_layout(x86(), record_layout(), true), 0),
      ElementsAre(
          FieldsAre(Capture::kBytes, 0, PieceOperand{Base::kBytes, 0, 8}, PieceOperand{.addend = 32}),
          FieldsAre(Capture::kSizeThenPointer, 16, PieceOperand{Base::kBytes, 0, 8, 16}, PieceOperand())));
  EXPECT_EQ(reference_layout(x86(), record_layout(), false).kind, Kind::kPointer);
}

}  // namespace
}  // namespace calltape::instrument
