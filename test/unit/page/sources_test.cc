#include "tools/page/sources.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <numeric>

namespace calltape {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Key;

constexpr const char* kProgram = R"(const char* password = "hunter2";
// Adds.
int add(int a) {
	if (a) { return 1; }
}

int one(void) { return 1; }
void (*pointer)(void);
)";

class SourcesTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "sources-XXXXXX";
    folder = mkdtemp(pattern.data());
    catalog.modules.push_back({.path = folder / "program"});
  }
  void TearDown() override { fs::remove_all(folder); }

  std::string write(const std::string& name) {
    std::ofstream(folder / name) << kProgram;
    return folder / name;
  }
  void add(const std::string& name, const std::string& file, uint32_t line) {
    catalog.functions.push_back({.name = name, .file = file, .line = line, .module = 0});
  }
  Sources read(size_t budget_bytes = kSourceBudgetBytes) {
    std::vector<uint32_t> functions(catalog.functions.size());
    std::vector<uint32_t> sites(catalog.call_sites.size());
    std::iota(functions.begin(), functions.end(), 0);
    std::iota(sites.begin(), sites.end(), 0);
    return read_sources(catalog, functions, sites, source_folders, budget_bytes);
  }

  fs::path folder;
  Catalog catalog;
  std::vector<std::string> source_folders;
};

TEST_F(SourcesTest, KeepsOnlyTheLinesOfFunctionsAndOfSitesInTheirFiles) {
  const std::string path = write("a.c");
  add("add", path, 3);
  catalog.call_sites = {{.file = path, .line = 8, .via = ""}, {.file = write("b.c"), .line = 1, .via = ""}};
  const Sources sources = read();
  ASSERT_THAT(sources.files, ElementsAre(Key(path)));
  EXPECT_THAT(sources.files.at(path).lines, ElementsAre(Key(2), Key(3), Key(4), Key(5), Key(8)));
  EXPECT_EQ(sources.files.at(path).lines.at(4), "    if (a) { return 1; }");
  EXPECT_TRUE(sources.files.at(path).changed);
}

TEST_F(SourcesTest, GivesOneLineOfAFunctionWithoutBraces) {
  add("made_by_a_macro", write("a.c"), 1);
  EXPECT_EQ(read().of_function[0].last, 1);
}

TEST_F(SourcesTest, ReadsNothingButRegularSourceFiles) {
  fs::create_symlink(write("secret.txt"), folder / "link.c");
  fs::create_directory(folder / "folder.c");
  ASSERT_EQ(mkfifo((folder / "pipe.c").c_str(), 0600), 0);
  for (const char* name : {"secret.txt", "link.c", "folder.c", "pipe.c", "missing.c"})
    add("add", folder / name, 3);
  add("add", write("key"), 3);
  add("add", write("short.c"), 1000);
  const Sources sources = read();
  EXPECT_TRUE(sources.files.empty());
  EXPECT_EQ(sources.functions_not_found, 7);
}

TEST_F(SourcesTest, TakesARelativePathOnlyIfItDefinesAFunction) {
  write("right.c");
  write("wrong.c");
  add("math::one()", "right.c", 7);
  add("parse", "wrong.c", 7);
  const Sources sources = read();
  ASSERT_THAT(sources.files, ElementsAre(Key("right.c")));
  EXPECT_THAT(sources.files.at("right.c").lines, ElementsAre(Key(7)));
}

TEST_F(SourcesTest, LooksInTheFoldersAboveTheProgram) {
  fs::create_directory(folder / "src");
  write("src/a.c");
  catalog.modules[0].path = folder / "build/bin/program";
  add("add", "src/a.c", 3);
  EXPECT_THAT(read().files, ElementsAre(Key("src/a.c")));
}

TEST_F(SourcesTest, FindsTheEndOfAPathInANamedFolderIfItDefinesAFunction) {
  fs::create_directories(folder / "copy/src");
  for (const char* name : {"copy/src/a.c", "copy/b.c", "copy/c.c"}) write(name);
  add("add", "/built/elsewhere/src/a.c", 3);
  add("add", "../project/b.c", 3);
  add("parse", "/built/elsewhere/c.c", 3);
  EXPECT_TRUE(read().files.empty());
  source_folders = {folder / "none", folder / "copy"};
  const Sources sources = read();
  EXPECT_THAT(sources.files, ElementsAre(Key("../project/b.c"), Key("/built/elsewhere/src/a.c")));
  EXPECT_EQ(sources.missing_file, "/built/elsewhere/c.c");
}

TEST_F(SourcesTest, ServesTheFirstFunctionsWithinTheBudget) {
  const std::string path = write("a.c");
  add("one", path, 7);
  add("add", path, 3);
  const Sources sources = read(10);
  EXPECT_THAT(sources.files.at(path).lines, ElementsAre(Key(7)));
  EXPECT_EQ(sources.of_function[1].last, 0);
  EXPECT_EQ(sources.functions_over_budget, 1);
}

}  // namespace
}  // namespace calltape
