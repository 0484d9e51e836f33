#include "tools/driver/linker/tracer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <absl/strings/str_replace.h>

#include <cstdlib>
#include <fstream>

#include "instrument/abi.h"
#include "tools/driver/command_line.h"
#include "tools/driver/linker/link_survey.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;
using instrument::Rule;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

Words texts(const std::vector<IniItem>& items) {
  Words words;
  for (const IniItem& item : items) words.push_back(item.text);
  return words;
}

class Ini : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "calltape-ini-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { fs::remove_all(folder_); }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text;
  }

  [[nodiscard]] Tracer read(const std::string& text) const {
    write("main.ini", text);
    return read_tracer(folder_ / "main.ini", IniFiles({folder_ / "path"}, {folder_ / "installed"}));
  }

  [[nodiscard]] instrument::Rules rules(const std::string& text, bool can_switch = true) const {
    instrument::Selection selection;
    select_functions(read(text), can_switch, selection);
    return selection.rules();
  }

  [[nodiscard]] std::string problem(const std::string& text) const {
    try {
      return "read " + std::to_string(read(text).functions.size());
    } catch (const std::runtime_error& error) {
      return absl::StrReplaceAll(error.what(), {{folder_.native() + "/", ""}});
    }
  }

 private:
  fs::path folder_;
};

constexpr const char* kWhole = R"(; A comment.
[tracer]
traces = outer
functions = set
enables = outer
triggers = inner

[outer]
traces = inner, outer
trace = a, b,
enable = a

[inner]
trace = c
trigger = c
code = <<<CODE
[outer]
trace = not_this;
CODE

[set]
signatures = signatures
[signatures]
a = void, void
)";

TEST_F(Ini, BecomesLists) {
  EXPECT_THAT(rules(kWhole), ElementsAre(Rule{"disabled", "b"}, Rule{"signatures", "a"},
                                         Rule{"traces", "b,c"}, Rule{"triggers", "c"}));
  EXPECT_THAT(rules(kWhole, false), ElementsAre(Rule{"skip", "b"}, Rule{"signatures", "a"},
                                                Rule{"traces", "b,c"}, Rule{"triggers", "c"}));
  EXPECT_THAT(rules(std::string(kWhole) +
                    "[tracer]\noptions = o\n[o]\ngen-enables = global-on\ngen-triggers = disable ; for now"),
              ElementsAre(Rule{"signatures", "a"}, Rule{"traces", "b,c"}));
}

TEST_F(Ini, ReadsAsPeopleSaveIt) {
  const instrument::Rules clean = rules(kWhole);
  EXPECT_EQ(rules("\xEF\xBB\xBF" + absl::StrReplaceAll(kWhole, {{"\n", "\r\n"}})), clean);
  EXPECT_EQ(rules(absl::StrReplaceAll(kWhole, {{"\n", "\r"}, {" = ", "="}})), clean);
  EXPECT_EQ(rules(absl::StrReplaceAll(kWhole, {{"\n", " \t\n\n  "}, {",", " ,\xC2\xA0"}, {"]", " ]"}})),
            clean);
  EXPECT_EQ(rules(absl::StrReplaceAll(
                kWhole, {{"= a\n", "= a ; x, y\n"}, {"= c\n", "= 'c' ; z\n"}, {"b,", "b # x"}})),
            clean);
}

TEST_F(Ini, KeepsTheCommasOfCode) {
  const Tracer tracer = read(R"([tracer]
trace = f
functions = set
define = "#define MAX(a, b) b;", '#define TEXT "x"'
[set]
header = "#include "a.h""
defines = set
define = #define BARE 1
signatures = first, second
[first]
f = int, int
[second]
f = void*, int (*)(int, char), const char *
)");
  EXPECT_THAT(texts(tracer.defines), ElementsAre("#define MAX(a, b) b;", "#define TEXT \"x\""));
  EXPECT_THAT(texts(tracer.function_sets.at(0)), ElementsAre("#define BARE 1", "#include \"a.h\""));
  const Prototype prototype = tracer.functions.at("f").prototype.value_or(Prototype{});
  EXPECT_EQ(prototype.result, "void*");
  EXPECT_THAT(prototype.arguments, ElementsAre("int (*)(int, char)", "const char *"));
  EXPECT_EQ(prototype.place.line, 13);
}

TEST_F(Ini, SearchesForIncludesAndReadsEachOnce) {
  write("path/a.ini", "[a]\ntrace = on_path\n[includes]\ninclude = sub/b.ini");
  write("a.ini", "[a]\ntrace = beside");
  write("path/sub/b.ini",
        "[includes]\ninclude = a.ini, b.ini, c.ini\n[a]\ntrace = later\n[set]\ninclude = d.ini");
  write("installed/c.ini", "[c]\ntrace = installed");
  write("path/sub/d.ini", "[d]\ntrace = through_set");
  const Tracer tracer = read("[tracer]\ninclude = a.ini\nfunctions = set\ntraces = a, c, d");
  EXPECT_THAT(tracer.functions, ElementsAre(Key("installed"), Key("on_path"), Key("through_set")));
  EXPECT_EQ(tracer.files.size(), 5);
}

TEST_F(Ini, NotesWhatItPassesOver) {
  EXPECT_THAT(
      read("[tracer]\ntrace = f\ntrigers = x\noptions = gone\n[default-generator]\ngenerator = g").notes,
      ElementsAre(HasSubstr("main.ini:3: the key 'trigers' means nothing"),
                  HasSubstr("main.ini:4: there is no section [gone]"),
                  HasSubstr("main.ini:6: generator code is not run")));
  EXPECT_THAT(read("[tracer]\ntraces = a\nenables = a\nfunctions = s\n"
                   "[a]\ntrace = f\nTrace = g\nenable = f, h, g\n[s]\nsignature = x")
                  .notes,
              ElementsAre(HasSubstr("main.ini:10: the key 'signature' means nothing"),
                          HasSubstr("main.ini:7: the key 'Trace' means nothing"),
                          HasSubstr("main.ini:8: enabled, but not among the traces: g, h")));
  EXPECT_THAT(read("[set]\ntrace = f").notes, ElementsAre(HasSubstr("has no [tracer] section")));
}

TEST_F(Ini, NamesThePlaceAndCauseOfErrors) {
  const std::string set = "[tracer]\ntrace = f\nfunctions = s\n[s]\nsignatures = t\n[t]\n";
  write("broken.ini", "\n[a");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[tracer]\ninclude = broken.ini", "broken.ini:2: the section's name lacks its ']'"},
      {"[tracer]\n\ninclude = gone.ini",
       "main.ini:3: the included file 'gone.ini' is not in the current folder or path"},
      {"[tracer]\ntraces = gone", "main.ini:2: there is no section [gone]"},
      {"[tracer]\ntrace = a,\n  b", "main.ini:3: expected '[section]'"},
      {"trace = a", "main.ini:1: this key comes before the first section"},
      {"[tracer]\ncode = <<<END\nx", "main.ini:2: no line 'END' ends this block"},
      {"[tracer]\ndefine = \"x", "main.ini:2: the value of 'define' has a quote that is not closed"},
      {"[tracer]\ntrace = a b", "main.ini:2: 'a b' is not a function's name"},
      {"[tracer]\ntrace = a; b", "main.ini:2: 'a; b' is not a function's name"},
      {"[tracer]\nname = x", "main.ini:1: [tracer] traces no function"},
      {"[Tracer]", "main.ini:1: write [tracer] in lower case"},
      {std::string("[\0t\0", 4), "main.ini: not UTF-8"},
      {"[tracer]\ntrace = " + std::string(100'000, 'f'),
       "main.ini:1: the lists of functions can have 100000 bytes"},
      {set + "f = int", "main.ini:7: the signature of 'f' needs"},
      {set + "f = int, int\nf = int, long", "main.ini:8: 'f' has another signature in line 7"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(problem(text), testing::StartsWith(message));
}

TEST(Lists, MatchWholeNames) {
  instrument::Selection selection;
  selection.set("signatures", "_ZN3net4sendEi,parse");
  selection.set("triggers", "parse");
  const auto flags = [&](std::string_view name) { return selection.list_flags({name, ""}); };
  EXPECT_EQ(flags("_ZN3net4sendEi"), abi::kListed | abi::kAwaitsTrigger);
  EXPECT_EQ(flags("_Z5parsei"), abi::kListed | abi::kAwaitsTrigger | abi::kTrigger);
  EXPECT_EQ(selection.treatment({"parse_all", "", true}), instrument::Treatment::kSkip);
}

TEST(SymbolTrace, IsReadFromEachLinker) {
  const auto [symbols, other_lines] = parse_symbol_trace(
      "GNU ld 2.40\n/usr/bin/ld: my dir/a.o (symbol from plugin): reference to f\n"
      "libx.a(b.o): lazy definition of f\nlibx.a(b.o): definition of f\nliby.so: shared definition of f\n"
      "ld: a.o: undefined reference to `g'\n",
      {"f"});
  EXPECT_THAT(other_lines, HasSubstr("undefined reference"));
  ASSERT_THAT(symbols, ElementsAre(Key("f")));
  EXPECT_THAT(symbols.at("f").references, ElementsAre(LinkInput{"my dir/a.o"}));
  EXPECT_THAT(symbols.at("f").definitions, ElementsAre(LinkInput{"libx.a", "b.o"}, LinkInput{"liby.so"}));
}

TEST(OptionsForPlainC, KeepTheTargetAndThePreprocessor) {
  EXPECT_THAT(options_for_plain_c({"-mthumb", "-o", "-mfoo", "a.o", "-I", "include", "-flto=4", "-Werror",
                                   "-lm", "-DX=1", "-std=c++20", "-Wl,-z,now", "-fshort-enums", "-MD", "-x",
                                   "c++", "--specs=nano.specs"}),
              ElementsAre("-mthumb", "-I", "include", "-DX=1", "-fshort-enums", "--specs=nano.specs"));
}

}  // namespace
}  // namespace calltape::driver
