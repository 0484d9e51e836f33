#include "tools/driver/options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

namespace calltape::driver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<std::runtime_error>(HasSubstr(text));
}

auto parsing(const Words& words, Subcommand subcommand = Subcommand::kCc) {
  return [=] { parse_options(subcommand, words); };
}

auto parsing_rules(const std::string& text) {
  return [=] { parse_rules(text, "my.rules"); };
}

TEST(Options, EndAtTheCompiler) {
  const Options options =
      parse_options(Subcommand::kCc, {"--level", "binary", "--skip=operator==", "gcc", "--help", "a.c"});
  EXPECT_THAT(options.rules, ElementsAre(Rule{"level", "binary"}, Rule{"skip", "operator=="}));
  EXPECT_THAT(options.command, ElementsAre("gcc", "--help", "a.c"));
  EXPECT_FALSE(options.help);
}

TEST(Options, NameWhatIsWrong) {
  EXPECT_THAT(parsing({"--level", "fast", "gcc"}), fails_with("--level: unknown level 'fast'"));
  EXPECT_THAT(parsing({"--only"}), fails_with("--only needs a value"));
  EXPECT_THAT(parsing({"-O2", "gcc"}), fails_with("unknown option '-O2'"));
  EXPECT_THAT(parsing({"--plugin-only", "gcc"}), fails_with("unknown option '--plugin-only'"));
  EXPECT_THAT(parsing({"--keep", "f"}), fails_with("name a compiler"));
  EXPECT_THAT(parsing({"--rules", "/missing.rules", "gcc"}), fails_with("/missing.rules: No such file"));
  EXPECT_THAT(parsing({"--rules", "/", "gcc"}), fails_with("Is a directory"));
  EXPECT_THAT(parsing({"gcc", "--level=binary"}, Subcommand::kFlags), fails_with("must come before"));
}

TEST(Rules, AreReadAsEditorsSaveThem) {
  EXPECT_THAT(
      parse_rules("\xEF\xBB\xBF"
                  "level binary\r\n\r\n  # note\r\n\tskip\t file:my dir/*  # why\r\nkeep \"Queue::*\"",
                  "my.rules"),
      ElementsAre(Rule{"level", "binary"}, Rule{"skip", "file:my dir/*"}, Rule{"keep", "Queue::*"}));
}

TEST(Rules, KeepAHashThatIsPartOfAName) {
  EXPECT_THAT(parse_rules("keep *{lambda()#1}*\n", "my.rules"), ElementsAre(Rule{"keep", "*{lambda()#1}*"}));
}

TEST(Rules, ErrorsNameFileAndLine) {
  EXPECT_THAT(parsing_rules("# a\r\n\r\nskpi f\r\n"), fails_with("my.rules:3: unknown option 'skpi'"));
  EXPECT_THAT(parsing_rules("only f\nskip # g\n"), fails_with("my.rules:2: option 'skip' needs a pattern"));
  EXPECT_THAT(parsing_rules("skip = f\n"), fails_with("my.rules:1: write a rule as 'skip VALUE'"));
  EXPECT_THAT(parsing_rules(std::string("s\0k\0", 4)), fails_with("my.rules: not UTF-8"));
}

}  // namespace
}  // namespace calltape::driver
