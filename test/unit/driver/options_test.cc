#include "tools/driver/options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

namespace calltape::driver {
namespace {

using instrument::Rule;
using testing::ElementsAre;
using testing::HasSubstr;

auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<std::runtime_error>(HasSubstr(text));
}

auto parsing(const Words& words, Subcommand subcommand = Subcommand::kCc) {
  return [=] { parse_options(subcommand, words); };
}

TEST(Options, EndAtTheCompiler) {
  const Options options =
      parse_options(Subcommand::kCc, {"--level", "binary", "--skip=operator==", "gcc", "--help", "a.c"});
  EXPECT_THAT(options.selection.rules(), ElementsAre(Rule{"level", "binary"}, Rule{"skip", "operator=="}));
  EXPECT_THAT(options.command, ElementsAre("gcc", "--help", "a.c"));
  EXPECT_FALSE(options.help);
}

TEST(Options, NameWhatIsWrong) {
  EXPECT_THAT(parsing({"--level", "fast", "gcc"}), fails_with("--level: unknown level 'fast'"));
  EXPECT_THAT(parsing({"--values", "f[a", "gcc"}), fails_with("--values: the pattern 'f[a' has a '['"));
  EXPECT_THAT(parsing({"--only"}), fails_with("--only needs a value"));
  EXPECT_THAT(parsing({"-O2", "gcc"}), fails_with("unknown option '-O2'"));
  EXPECT_THAT(parsing({"--plugin-only", "gcc"}), fails_with("unknown option '--plugin-only'"));
  EXPECT_THAT(parsing({"--keep", "f"}), fails_with("name a compiler"));
  EXPECT_THAT(parsing({"--rules", "/missing.rules", "gcc"}), fails_with("/missing.rules: No such file"));
  EXPECT_THAT(parsing({"--rules", "/", "gcc"}), fails_with("Is a directory"));
  EXPECT_THAT(parsing({"gcc", "--level=binary"}, Subcommand::kFlags), fails_with("must come before"));
}

}  // namespace
}  // namespace calltape::driver
