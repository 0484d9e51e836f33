#include "instrument/selection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <initializer_list>
#include <utility>

namespace calltape::instrument {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;

const FunctionFacts kOrdinary{.linkage_name = "ip_input", .file = "net/ip.c", .ordinary = true};
const FunctionFacts kInline{.linkage_name = "_ZN3net5Queue4pushEi", .file = "net/queue.h"};

Selection with(std::initializer_list<std::pair<std::string_view, std::string_view>> options) {
  Selection selection;
  for (const auto& [key, value] : options) EXPECT_EQ(selection.set(key, value), std::nullopt);
  return selection;
}

TEST(Selection, KeepsOrdinaryFunctionsByDefault) {
  EXPECT_EQ(with({}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({}).treatment(kInline), Treatment::kTraceIfItStays);
}

TEST(Selection, TheLastLevelHolds) {
  EXPECT_EQ(with({{"level", "binary"}}).treatment(kOrdinary), Treatment::kTraceIfItStays);
  EXPECT_EQ(with({{"level", "binary"}, {"level", "source"}}).treatment(kOrdinary), Treatment::kKeep);
}

TEST(Selection, KeepWorksAtBothLevels) {
  EXPECT_EQ(with({{"keep", "net::Queue::push"}}).treatment(kInline), Treatment::kKeep);
  EXPECT_EQ(with({{"level", "binary"}, {"keep", "ip_*"}}).treatment(kOrdinary), Treatment::kKeep);
}

TEST(Selection, OnlySkipsWhatNoneOfItsPatternsMatch) {
  EXPECT_EQ(with({{"only", "file:*.c"}}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({{"only", "file:*.c"}}).treatment(kInline), Treatment::kSkip);
  EXPECT_EQ(with({{"only", "file:*.c"}, {"keep", "*"}}).treatment(kInline), Treatment::kSkip);
  EXPECT_EQ(with({{"only", "file:*.c"}, {"only", "net::*"}}).treatment(kInline), Treatment::kTraceIfItStays);
}

TEST(Selection, SkipWins) {
  EXPECT_EQ(with({{"skip", "ip_input"}, {"only", "ip_*"}, {"keep", "ip_*"}}).treatment(kOrdinary),
            Treatment::kSkip);
}

TEST(Selection, NamesWhatIsWrongWithAnOption) {
  Selection selection;
  EXPECT_THAT(selection.set("levle", "source"), Optional(HasSubstr("unknown option 'levle'")));
  EXPECT_THAT(selection.set("level", "all"), Optional(HasSubstr("unknown level 'all'")));
  EXPECT_THAT(selection.set("only", ""), Optional(HasSubstr("'only' needs a pattern")));
  EXPECT_THAT(selection.set("skip", "file:"), Optional(HasSubstr("'skip' needs a pattern")));
  EXPECT_EQ(selection.treatment(kOrdinary), Treatment::kKeep);
}

TEST(Selection, RefusesOnlyPatternsThatAreWrong) {
  Selection selection;
  EXPECT_THAT(selection.set("skip", "f[a-z"), Optional(HasSubstr("'f[a-z' has a '[' that is not closed")));
  EXPECT_THAT(selection.set("calls", "f\\"), Optional(HasSubstr("ends with a backslash")));
  EXPECT_THAT(selection.set("keep", "f\ng"), Optional(HasSubstr("control character")));
  EXPECT_THAT(selection.set("skip", "f file:"), Optional(HasSubstr("needs a path")));
  for (const char* pattern :
       {"Map::operator[]", "f[a-z]*", "f\\[", "f\\\\", "f[[:digit:]]", "f[abi:cxx11]()"}) {
    EXPECT_EQ(selection.set("skip", pattern), std::nullopt) << pattern;
  }
}

TEST(Selection, RefusesAListOfPatterns) {
  Selection selection;
  for (const char* pattern : {"f,g", "f g", "f, g", "parse_*,lex_*", "file:a.c,file:b.c", "f,g file:a.c"}) {
    EXPECT_THAT(selection.set("only", pattern), Optional(HasSubstr("is a list"))) << pattern;
  }
  EXPECT_THAT(selection.set("only", "file: a.c"), Optional(HasSubstr("a space after 'file:'")));
  for (const char* pattern :
       {"f(int, int)", "*int, int*", "*int,*", "* const", "A::operator,", "operator new", "file:a,b c.c",
        "f file:a,b.c", "a\\ b", "TLS init function for x"}) {
    EXPECT_EQ(selection.set("only", pattern), std::nullopt) << pattern;
  }
}

TEST(Selection, FindsAFileByItsPlaceHoweverTheBuildSpellsIt) {
  const std::string here = std::filesystem::current_path();
  for (const std::string& file :
       {std::string("net/ip.c"), std::string("gen/../net/ip.c"), here + "/net/ip.c"}) {
    const FunctionFacts function{.linkage_name = "f", .file = file, .ordinary = true};
    for (const std::string& pattern : {"file:" + here + "/net/*", std::string("f file:./net/ip.c")}) {
      EXPECT_EQ(with({{"skip", pattern}}).treatment(function), Treatment::kSkip) << pattern << " " << file;
    }
    for (const char* pattern : {"file:/net/ip.c", "file:./ip.c"}) {
      EXPECT_EQ(with({{"skip", pattern}}).treatment(function), Treatment::kKeep) << pattern << " " << file;
    }
  }
}

TEST(Selection, TellsNamesakesApartByTheirFiles) {
  EXPECT_EQ(with({{"skip", "ip_input file:ip.c"}}).treatment(kOrdinary), Treatment::kSkip);
  EXPECT_EQ(with({{"skip", "ip_input file:tcp.c"}}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({{"skip", "ip_output file:ip.c"}}).treatment(kOrdinary), Treatment::kKeep);
  EXPECT_EQ(with({{"skip", "file::open"}}).treatment({"_ZN4file4openEv", "a.cc"}), Treatment::kSkip);
}

TEST(Selection, ValuesImplyKeep) {
  const Selection selection = with({{"values", "net::*"}});
  EXPECT_EQ(selection.treatment(kInline), Treatment::kKeep);
  EXPECT_TRUE(selection.wants_values(kInline));
  EXPECT_FALSE(selection.wants_values(kOrdinary));
}

TEST(Selection, AnAttributeIsARuleThatNamesItsFunction) {
  FunctionFacts function = kInline;
  function.attributes = {"values"};
  EXPECT_EQ(with({}).treatment(function), Treatment::kKeep);
  EXPECT_TRUE(with({}).wants_values(function));
  EXPECT_EQ(with({{"only", "main"}}).treatment(function), Treatment::kSkip);
  function.attributes = {"skip"};
  EXPECT_EQ(with({{"keep", "*"}}).treatment(function), Treatment::kSkip);
}

TEST(Selection, ChoosesCalleesByTheNamesThatPeopleWrite) {
  const Selection selection = with({{"calls", "read"},
                                    {"calls", "open"},
                                    {"calls", "sscanf"},
                                    {"calls", "crc"},
                                    {"calls", "preadv2"},
                                    {"calls", "operator new"}});
  for (const char* name :
       {"read", "__read_chk", "open64", "__open64_2", "__isoc99_sscanf", "preadv64v2", "_Znwm"}) {
    EXPECT_TRUE(selection.choice({name, ""})) << name;
  }
  for (const char* name : {"readv", "crc64", "_Znam"}) EXPECT_FALSE(selection.choice({name, ""})) << name;
}

TEST(Selection, AWildcardLeavesOutWhatTheSourceDoesNotCall) {
  EXPECT_FALSE(with({{"calls", "*"}}).choice({"__errno_location", ""}));
  EXPECT_FALSE(with({{"calls", "*"}}).choice({"calltape_mark", ""}));
  EXPECT_TRUE(with({{"calls", "__cxa_*"}}).choice({"__cxa_throw", ""}));
}

TEST(Selection, OnlyAWildcardOnTheUsersFunctionLeavesTailCalls) {
  EXPECT_TRUE(with({{"calls", "ip_*"}}).choice(kOrdinary).value().stays_tail_call);
  EXPECT_FALSE(with({{"calls", "ip_*"}, {"calls", "ip_input"}}).choice(kOrdinary).value().stays_tail_call);
  EXPECT_FALSE(with({{"calls", "*"}}).choice({"read", "unistd.h", false, true}).value().stays_tail_call);
}

TEST(Selection, LocksGetTheirValuesUnasked) {
  EXPECT_TRUE(with({{"calls", "*"}}).choice({"pthread_mutex_lock", ""}).value().values);
  EXPECT_FALSE(with({{"calls", "*"}}).choice({"read", ""}).value().values);
  EXPECT_TRUE(with({{"calls", "*"}, {"values", "read"}}).choice({"__read_chk", ""}).value().values);
}

Rules parsed(std::string_view text) {
  Selection selection;
  EXPECT_EQ(selection.parse(text, "my.rules"), std::nullopt);
  return selection.rules();
}

std::string problem_in(std::string_view text) { return Selection().parse(text, "my.rules").value_or(""); }

TEST(Rules, AreReadAsEditorsSaveThem) {
  EXPECT_THAT(parsed("\xEF\xBB\xBF"
                     "level binary\r\n\r\n  # note\r\n\tskip\t file:my dir/*  # why\r\nkeep \"Queue::*\""),
              ElementsAre(Rule{"level", "binary"}, Rule{"skip", "file:my dir/*"}, Rule{"keep", "Queue::*"}));
}

TEST(Rules, KeepAHashThatIsPartOfAName) {
  EXPECT_THAT(parsed("keep *{lambda()#1}*\n"), ElementsAre(Rule{"keep", "*{lambda()#1}*"}));
}

TEST(Rules, ErrorsNameFileAndLine) {
  EXPECT_THAT(problem_in("# a\r\n\r\nskpi f\r\n"), HasSubstr("my.rules:3: unknown option 'skpi'"));
  EXPECT_THAT(problem_in("only f\nskip # g\n"), HasSubstr("my.rules:2: option 'skip' needs a pattern"));
  EXPECT_THAT(problem_in("skip = f\n"), HasSubstr("my.rules:1: write a rule as 'skip VALUE'"));
  EXPECT_THAT(problem_in("\nvalues f[\n"), HasSubstr("my.rules:2: the pattern 'f['"));
  EXPECT_THAT(problem_in("rules my.rules\n"), HasSubstr("my.rules:1: unknown option 'rules'"));
  EXPECT_THAT(problem_in(std::string("s\0k\0", 4)), HasSubstr("my.rules: not UTF-8"));
}

}  // namespace
}  // namespace calltape::instrument
