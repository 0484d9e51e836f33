// The tests of --where, and values as JSON.
#include "tools/filter/value_condition.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tools/text/json_writer.h"
#include "tools/text/value_text.h"

namespace calltape {
namespace {

using Kind = Value::Kind;

Value make(Kind kind, std::string_view name, uint64_t bits = 0, std::string text = "", double real = 0) {
  Value value;
  value.kind = kind;
  value.name = name;
  value.bits = bits;
  value.text = std::move(text);
  value.real = real;
  return value;
}

CallValues sample() {
  Value point = make(Kind::kStruct, "point");
  Value list = make(Kind::kStruct, "list");
  list.fields = {make(Kind::kSigned, "", 4), make(Kind::kSigned, "", 5)};
  point.fields = {make(Kind::kSigned, "xx", 9), make(Kind::kSigned, "x", 3), list};
  Value color = make(Kind::kUnsigned, "color", 2);
  color.enumerator = "RED";
  Value cut = make(Kind::kText, "cut", 0, "abc");
  cut.cut = true;
  return {
      {make(Kind::kText, "key", 0, "alpha"), make(Kind::kBool, "", 1),
       make(Kind::kUnsigned, "big", UINT64_MAX), point, color, cut, make(Kind::kFloat, "weight", 0, "", 0.1),
       make(Kind::kFloat, "odd", 0, "", NAN), make(Kind::kPointer, "none"), make(Kind::kChar, "c", 'a'),
       make(Kind::kText, "digits", 0, "7"), make(Kind::kUnavailable, "lost")},
      make(Kind::kSigned, "", -5)};
}

TEST(ValueCondition, ComparesByKind) {
  const CallValues values = sample();
  for (const char* text : {"key=alpha",
                           "key=al*",
                           "key = \"alpha\"",
                           "key!=beta",
                           "arg2=true",
                           "arg2=1",
                           "big=18446744073709551615",
                           "big>18446744073709551614",
                           "big>-1",
                           "point.x>=3",
                           "point.x==0x3",
                           "point.list[1]=5",
                           "color=RED",
                           "color=2",
                           "color!=BLUE",
                           "cut=ab*",
                           "cut!=abc",
                           "cut!=x*",
                           "weight=0.1",
                           "weight<1e3",
                           "odd!=1",
                           "odd=nan",
                           "none=NULL",
                           "c=a",
                           "c='a'",
                           "c=97",
                           "digits=7",
                           "return<0",
                           "return<=-5"}) {
    EXPECT_TRUE(ValueCondition(text).passes(values)) << text;
  }
  for (const char* text : {"key=al",    "key!=al*",   "key>0",       "ke=alpha",   "big=18446744073709551614",
                           "point.x>3", "point.y=3",  "point.x.y=3", "color=BLUE", "cut=abc",
                           "cut=abcd",  "cut!=abcd",  "cut=*c",      "cut!=*z",    "odd<1",
                           "odd>=1",    "none!=NULL", "lost=0",      "lost!=0",    "lost=*",
                           "return>0",  "other!=1"}) {
    EXPECT_FALSE(ValueCondition(text).passes(values)) << text;
  }
}

TEST(ValueCondition, AWrongOneIsNamed) {
  for (const std::string text : {"", "id", "=7", "id=", "id=>7", "id!7", "a b=1", "id<seven", "id>=7x"}) {
    EXPECT_THAT([&] { return ValueCondition(text); },
                testing::ThrowsMessage<std::runtime_error>(testing::StartsWith("'" + text + "' ")));
  }
}

TEST(ValueJson, IsExactAndValid) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  write_call_values(json, {{make(Kind::kUnsigned, "big", UINT64_MAX),
                            make(Kind::kFloat, "", 0, "", -INFINITY), make(Kind::kText, "", 0, "\"\n\xff")},
                           make(Kind::kUnavailable, "")});
  json.end_object();
  EXPECT_EQ(
      out,
      R"({"arguments":[{"name":"big","type":"","kind":"unsigned","value":18446744073709551615},)"
      R"({"type":"","kind":"float","value":"-inf"},{"type":"","kind":"text","value":"\"\n\\xff","cut":false}],)"
      R"("result":{"type":"","kind":"unavailable","value":null}})");
}

}  // namespace
}  // namespace calltape
