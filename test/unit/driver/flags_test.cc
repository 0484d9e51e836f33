#include "tools/driver/flags.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <stdexcept>

#include "tools/driver/parts.h"

namespace calltape::driver {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// A folder of parts that holds empty files.
class Flags : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(parts / "arm-linux-gnueabihf");
    for (const char* name :
         {"calltape_gcc12.so", "calltape_llvm19.so", "arm-linux-gnueabihf/calltape_gcc12.so",
          "libcalltape_module.a", "libcalltape_runtime.a", "libcalltape_runtime.so"}) {
      std::ofstream(parts / name).close();
    }
  }
  void TearDown() override { std::filesystem::remove_all(parts); }

  [[nodiscard]] auto asking_for(const Compiler& compiler) const {
    return [this, compiler] { plugin_flags(parts, compiler, {}); };
  }

  std::filesystem::path parts = testing::TempDir() + "calltape_parts_" + std::to_string(getpid());
};

TEST(VersionBanner, GivesFamilyVersionAndTarget) {
  const auto gcc =
      parse_version_banner("Using built-in specs.\nTarget: x86_64-linux-gnu\ngcc version 12.2.0 (x)\n");
  ASSERT_TRUE(gcc);
  EXPECT_EQ(gcc->family, Family::kGcc);
  EXPECT_EQ(gcc->major, 12);
  EXPECT_EQ(gcc->target, "x86_64-linux-gnu");

  const auto clang = parse_version_banner("Debian clang version 19.1.7\nTarget: aarch64-linux-gnu\n");
  ASSERT_TRUE(clang);
  EXPECT_EQ(clang->family, Family::kClang);
  EXPECT_EQ(clang->major, 19);

  EXPECT_FALSE(parse_version_banner("icc version 19.0 (gcc version 12.2.0 compatibility)\n"));
  EXPECT_FALSE(parse_version_banner(""));
}

TEST_F(Flags, SpellRulesForEachCompiler) {
  instrument::Selection rules;
  rules.set("skip", "f*");
  EXPECT_THAT(plugin_flags(parts, {Family::kGcc, 12, "x86_64-linux-gnu", "cc"}, rules),
              ElementsAre(EndsWith("/calltape_gcc12.so"), "-fplugin-arg-calltape_gcc12-skip=f*"));
  EXPECT_THAT(plugin_flags(parts, {Family::kClang, 19, "x86_64-pc-linux-gnu", "cc"}, rules),
              Contains("-calltape-skip=f*"));
}

TEST_F(Flags, KeepChosenCallsAsTheyAreWritten) {
  instrument::Selection rules;
  rules.set("calls", "printf");
  rules.set("calls", "strlen");
  EXPECT_THAT(plugin_flags(parts, {Family::kGcc, 12, "x86_64-linux-gnu", "cc"}, rules),
              ElementsAre(EndsWith(".so"), EndsWith("printf"), EndsWith("strlen"), "-fno-builtin-printf",
                          "-fno-builtin-__printf_chk"));
}

TEST_F(Flags, OfferTheCompilersThatHaveAPlugin) {
  EXPECT_THAT(asking_for({Family::kClang, 14, "x86_64-pc-linux-gnu", "clang"}),
              ThrowsMessage<std::runtime_error>(
                  AllOf(HasSubstr("'clang' is Clang 14"), HasSubstr("Use clang-19 or gcc-12"))));
  std::filesystem::remove(parts / "calltape_llvm19.so");
  EXPECT_THAT(asking_for({Family::kClang, 19, "x86_64-pc-linux-gnu", "clang++-19"}),
              ThrowsMessage<std::runtime_error>(HasSubstr("Use g++-12; or install")));
  EXPECT_THAT(asking_for({Family::kGcc, 11, "arm-linux-gnueabihf", "gcc"}),
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("Use arm-linux-gnueabihf-gcc-12;"),
                                                      HasSubstr("gcc-11-plugin-dev-arm-linux-gnueabihf"))));
}

TEST_F(Flags, PickThePartsByTarget) {
  const std::filesystem::path arm = parts / "arm-linux-gnueabihf";
  EXPECT_EQ(find_plugin(parts, {Family::kGcc, 12, "arm-none-linux-gnueabihf", "gcc"}),
            arm / "calltape_gcc12.so");
  const Compiler clang = {Family::kClang, 19, "thumbv7a-unknown-linux-gnueabihf", "clang"};
  EXPECT_EQ(find_plugin(parts, clang), parts / "calltape_llvm19.so");
  EXPECT_EQ(target_folder(parts, clang), arm);
  EXPECT_EQ(target_folder(parts, {Family::kGcc, 12, "x86_64-redhat-linux", "gcc"}), parts);
}

TEST_F(Flags, RefuseATargetThatHasNoRuntime) {
  for (const std::string target :
       {"aarch64-linux-gnu", "arm-linux-gnueabi", "armeb-linux-gnueabihf", "i386-linux-gnu",
        "x86_64-linux-gnux32", "x86_64-linux-musl", "x86_64-w64-mingw32"}) {
    EXPECT_THAT(asking_for({Family::kClang, 19, target, "clang"}),
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("compiles for " + target),
                                                        HasSubstr("this machine, arm-linux-gnueabihf."))));
  }
}

TEST(Triple, HasOneSpelling) {
  EXPECT_EQ(plain_triple("aarch64-unknown-linux-gnu"), "aarch64-linux-gnu");
  EXPECT_EQ(plain_triple("sparcv9-unknown-linux-gnu"), "sparc64-linux-gnu");
  EXPECT_EQ(plain_triple("x86_64-suse-linux"), "x86_64-linux-gnu");
  EXPECT_EQ(plain_triple("thumbv7em-unknown-none-eabihf"), "arm-none-eabi");
  EXPECT_EQ(plain_triple("arm-none-eabi"), "arm-none-eabi");
  EXPECT_EQ(plain_triple("avr"), "avr");
}

TEST_F(Flags, PickTheRuntimeByJob) {
  EXPECT_THAT(runtime_flags(parts, Job::kCompile), IsEmpty());
  for (const Job job : {Job::kExecutable, Job::kStaticExecutable}) {
    EXPECT_THAT(runtime_flags(parts, job), Contains(EndsWith("libcalltape_runtime.a")));
  }
  for (const Job job : {Job::kSharedObject, Job::kHidingExecutable}) {
    EXPECT_THAT(runtime_flags(parts, job), Contains(EndsWith("libcalltape_runtime.so")));
  }
}

}  // namespace
}  // namespace calltape::driver
