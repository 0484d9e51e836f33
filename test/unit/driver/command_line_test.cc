#include "tools/driver/command_line.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

namespace calltape::driver {
namespace {

using testing::ElementsAre;

Job job_of(std::string_view line) { return classify(split_response_file(line)); }

Words compiler_of(std::string_view line) { return split_command(split_response_file(line)).compiler; }

std::string response_file(const std::string& name, const std::string& text) {
  const std::string path = testing::TempDir() + "calltape_" + name;
  std::ofstream(path) << text;
  return "@" + path;
}

TEST(SplitCommand, FindsTheCompilerBehindLaunchers) {
  EXPECT_THAT(compiler_of("gcc main.cc"), ElementsAre("gcc"));
  EXPECT_THAT(compiler_of("ccache /opt/bin/clang++-19 a.cc"), ElementsAre("ccache", "/opt/bin/clang++-19"));
  EXPECT_THAT(compiler_of("env CC=/bin/cc x86_64-linux-gnu-g++-12 -c a.cc"),
              ElementsAre("env", "CC=/bin/cc", "x86_64-linux-gnu-g++-12"));
  EXPECT_THAT(compiler_of("ccache ./our-compiler a.c"), ElementsAre("ccache", "./our-compiler"));
  EXPECT_THAT(compiler_of("mpicc a.c -o gcc"), ElementsAre("mpicc"));
}

TEST(Classify, ALineWithoutInputsIsAQuery) {
  for (const char* line :
       {"", "-v", "--version", "-print-search-dirs", "-O2 -I include -o out -dumpmachine"}) {
    EXPECT_EQ(job_of(line), Job::kQuery) << line;
  }
}

TEST(Classify, OnlyAFinalLinkLinks) {
  for (const char* line : {"-c a.c", "a.c -S", "-E -", "-MM a.c", "-fsyntax-only a.c", "-r a.o b.o -o ab.o",
                           "-nostdlib -Wl,-r a.o", "all.h -o all.h.gch", "-x c++-header all -o all.pch"}) {
    EXPECT_EQ(job_of(line), Job::kCompile) << line;
  }
  for (const char* line :
       {"a.c", "-MD -MF a.d a.c", "-x c -", "-xc main.h", "-x c-header a -x none b.o", "-lmain",
        "-Wl,--whole-archive,libapp.a", "a.o -Xlinker -E", "a.o -o -c", "-v a.c"}) {
    EXPECT_EQ(job_of(line), Job::kExecutable) << line;
  }
}

TEST(Classify, TellsKindsOfLinkApart) {
  EXPECT_EQ(job_of("-shared -nostdlib crti.o a.o -lc"), Job::kSharedObject);
  EXPECT_EQ(job_of("-static-pie a.o"), Job::kStaticExecutable);
  EXPECT_EQ(job_of("-static a.o -Wl,--exclude-libs,ALL"), Job::kStaticExecutable);
  EXPECT_EQ(job_of("-static-libstdc++ a.o"), Job::kExecutable);
  EXPECT_EQ(job_of("a.o -Wl,-O1,--version-script=app.map"), Job::kHidingExecutable);
  EXPECT_EQ(job_of("a.o -Xlinker -exclude-libs -Xlinker ALL"), Job::kHidingExecutable);
}

TEST(Classify, LooksIntoResponseFiles) {
  const std::string inner = response_file("inner", "'-shared'\r\n");
  EXPECT_EQ(classify({response_file("outer", "\"my file.o\" " + inner)}), Job::kSharedObject);
  EXPECT_EQ(classify({"a.o", "-Wl," + response_file("linker", "--version-script app.map")}),
            Job::kHidingExecutable);
}

TEST(Classify, SurvivesAResponseFileThatNamesItself) {
  const std::string self = response_file("loop", "");
  EXPECT_EQ(classify({response_file("loop", "-c a.c " + self)}), Job::kCompile);
}

TEST(Words, SplitsAsGccDoes) {
  EXPECT_THAT(split_response_file(R"( a\ b "c 'd'" '' -D'X=\"y\"' )"),
              ElementsAre("a b", "c 'd'", "", "-DX=\"y\""));
}

TEST(Words, QuotesOnlyWhatAShellWouldChange) {
  EXPECT_EQ(shell_line({"-skip=net::*", "-skip=f(int)", "-L/o'x y"}),
            R"(-skip=net::* '-skip=f(int)' '-L/o'\''x y')");
}

TEST(OutputPath, IsNotTakenFromAnotherOptionsValue) {
  EXPECT_EQ(output_path({"main.o"}), "a.out");
  EXPECT_EQ(output_path({"-o", "first", "-osecond"}), "second");
  EXPECT_EQ(output_path({"--output", "app"}), "app");
  EXPECT_EQ(output_path({"--output=app", "-Xlinker", "-orphan-handling=error"}), "app");
}

}  // namespace
}  // namespace calltape::driver
