// Which calls `explain` chooses, what it blames, and who held a lock.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <map>

#include "test/unit/analysis/script.h"
#include "tools/analysis/causes.h"
#include "tools/analysis/locks.h"
#include "tools/analysis/outliers.h"

namespace calltape {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string path_of(const Script& script, const std::vector<FunctionId>& functions) {
  std::string text;
  for (const FunctionId id : functions) text += (text.empty() ? "" : ">") + script.name(id);
  return text;
}

std::vector<Outlier> search(Script& script, const Catalog& catalog, const std::string& function) {
  OutlierSearch search(
      catalog, function.empty() ? std::vector<FunctionId>() : std::vector{script.function(function)}, 3);
  script.play(search);
  return search.finish();
}

// `function duration` for each chosen call.
std::vector<std::string> chosen(const std::string& steps, const std::string& function = "") {
  Script script(steps);
  std::vector<std::string> lines;
  for (const Outlier& one : search(script, script.catalog(), function))
    lines.push_back(
        fmt::format("{} {}", script.name(one.call.function), one.call.end_ns - one.call.begin_ns));
  return lines;
}

// `kind path extra [inside]` for each cause of the slowest call of f.
std::vector<std::string> causes(const std::string& steps) {
  static constexpr std::array kKinds = {"new",    "more",     "slower",    "own",
                                        "callee", "recorder", "suspended", "missing"};
  Script script(steps);
  const Outlier outlier = search(script, script.catalog(), "f").front();
  CallProfile slow;
  CallProfile typical;
  const Schedule unknown;
  CallProfiler profiler(script.catalog(), unknown);
  profiler.watch(outlier.call.function, outlier.call.serial, slow);
  for (const uint64_t serial : outlier.typical) profiler.watch(outlier.call.function, serial, typical);
  script.play(profiler);
  std::vector<std::string> lines;
  for (const Cause& cause : find_causes(slow, typical).causes) {
    lines.push_back(fmt::format("{} {} {}{}{}", kKinds[static_cast<size_t>(cause.kind)],
                                path_of(script, cause.path), cause.extra().estimated ? "~" : "",
                                cause.extra().ns,
                                cause.inside.empty() ? "" : " in " + path_of(script, cause.inside)));
  }
  return lines;
}

std::string usual() { return repeat("f( 10 g( 10 h( 10 ) ) )", 20); }

TEST(Outliers, AStallIsReportedOnceAtItsOutermostComparableCall) {
  EXPECT_THAT(chosen("main(" + usual() + "f( 10 g( 10 h( 90000 ) ) ) " + usual() + "f( 50000 ) )"),
              ElementsAre("f 90020", "f 50000"));
}

TEST(Outliers, AnOuterCallThatIsAlwaysLongDoesNotStandIn) {
  const std::string round = "round( 1000000" + usual();
  EXPECT_THAT(chosen(repeat(round + ")", 6) + round + "f( 90000 ) )"), ElementsAre("f 90000"));
}

TEST(Outliers, WhatCannotBeComparedIsNoOutlier) {
  EXPECT_THAT(chosen("f f f( 90000 )"), IsEmpty());
  EXPECT_THAT(chosen(usual() + "f( 90000 )u"), IsEmpty());
  EXPECT_THAT(chosen(usual() + "^f( 90000 )"), IsEmpty());
  EXPECT_THAT(chosen("f(" + repeat("f( 1000 )", 100) + ")"), IsEmpty());
  EXPECT_THAT(chosen(repeat("f( 90000 )", 10)), IsEmpty());
}

TEST(Outliers, APatternGivesTheSlowestAndOthersThatStandOut) {
  EXPECT_THAT(chosen(usual() + "f( 31 ) f( 32 )", "f"), ElementsAre("f 32"));
  EXPECT_THAT(chosen(usual() + "f( 100 ) f( 400 )u f( 300 ) f( 200 )", "f"),
              ElementsAre("f 400", "f 300", "f 200"));
  EXPECT_THAT(chosen(usual() + "f( 5 f( 100 ) )", "f"), ElementsAre("f 105"));
}

TEST(Outliers, TypicalCallsComeFromTheWholeTape) {
  Script script(repeat("f( 500 )", 300) + repeat("f( 100 )", 3000) + "f( 90000 )");
  const Outlier outlier = search(script, script.catalog(), "f").front();
  EXPECT_EQ(outlier.function_calls, 3301);
  EXPECT_THAT(outlier.typical, testing::AllOf(testing::SizeIs(32), testing::Each(testing::Gt(300))));
}

TEST(Outliers, KeptCallsAreChosenAndAreNotTypical) {
  Script script("f( 100 ) g( 90000 ) f( 5000 ) f( 6000 ) @1 f( 7000 )");
  Catalog catalog = script.catalog();
  catalog.slow_calls = {{"f>1us", "f", 1, 101'090, 108'110, 3},
                        {"f>1us", "f", 0, 95'090, 101'100, 3},
                        {"f>1us", "f", 0, 90'100, 95'110, 3}};
  const std::vector<Outlier> outliers = search(script, catalog, "");
  ASSERT_EQ(outliers.size(), 3);
  EXPECT_EQ(outliers[0].call.serial, 5);
  EXPECT_EQ(outliers[1].call.serial, 4);
  EXPECT_EQ(outliers[2].kept, &catalog.slow_calls[2]);
  EXPECT_THAT(outliers[0].typical, ElementsAre(1));
}

TEST(Causes, NewMoreFrequentSlowerAndOwnCode) {
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 h( 10 ) load( 5 extread( 995 ) ) ) )"),
              ElementsAre("new g>load 1000 in extread"));
  EXPECT_THAT(causes(usual() + "f( 10" + repeat("g( 10 h( 10 ) )", 11) + ")"), ElementsAre("more g 200"));
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 h( 510 )~ ) )"), ElementsAre("slower g>h ~500"));
  EXPECT_THAT(causes(usual() + "f( 310 g( 110 h( 10 ) ) )"), ElementsAre("own  300", "own g 100"));
}

TEST(Causes, FarMoreCallsOutweighSomewhatDearerOnes) {
  EXPECT_THAT(causes(usual() + "f( 10" + repeat("g( 30 h( 30 ) )", 100) + ")"), ElementsAre("more g 5980"));
}

TEST(Causes, OneMoreCallDoesNotExplainAStall) {
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 h( 10 ) h( 1000 ) ) )"), ElementsAre("slower g>h 1000"));
}

TEST(Causes, ManySmallPartsAreBlamedOnTheirCaller) {
  std::string parts;
  for (int part = 0; part < 40; ++part) parts += fmt::format("part{}( 10 ) ", part);
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 h( 10 ) " + parts + ") )"), ElementsAre("slower g 400"));
}

TEST(Causes, RecursionCountsOnce) {
  EXPECT_THAT(causes(usual() + "f( 10" + repeat("g( 10", 50) + "h( 10 )" + repeat(")", 51)),
              ElementsAre("more g 490"));
}

TEST(Causes, WaitsForTheRecorderAndSuspensionAreNobodysCode) {
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 h( 5 %700 5 ) ) )"), ElementsAre("recorder  700"));
  EXPECT_THAT(causes(usual() + "f( 10 g( 5 )s )s other( 900 ) @1 +f( +g( 5 h( 10 ) ) )"),
              ElementsAre("suspended  900"));
}

TEST(Causes, AGapInTheCallIsNotBlamedOnIt) {
  EXPECT_THAT(causes(usual() + "f( 10 g( 10 )u )s 900 #5 +f( ^g( h( 10 ) ) )"), ElementsAre("missing  900"));
}

TEST(Causes, WithoutATypicalCallTheTimeIsOnlyBrokenDown) {
  EXPECT_THAT(causes("f( 100 g( 10 h( 290 ) ) )"), ElementsAre("callee g 300 in h", "own  100"));
}

// Gives `lock_A` and the like the name and the values of a call of the C library on the lock A.
class LockScript final : public CallSink {
 public:
  explicit LockScript(const std::string& steps) : catalog(Script(steps).catalog()), script_(steps) {
    const std::map<std::string, std::string> names = {
        {"lock", "pthread_mutex_lock"},    {"try", "pthread_mutex_trylock"},
        {"busy", "pthread_mutex_trylock"}, {"unlock", "pthread_mutex_unlock"},
        {"read", "pthread_rwlock_rdlock"}, {"write", "pthread_rwlock_wrlock"},
        {"cond", "pthread_cond_wait"},     {"timeout", "pthread_mutex_timedlock"}};
    for (Function& function : catalog.functions) {
      const auto known = names.find(function.name.substr(0, function.name.find('_')));
      if (known != names.end()) function = {known->second, "", 0, false, true};
    }
  }

  // `thread stack held [busy]` for each holder of a lock that thread 0 waited for.
  std::vector<std::string> holders() {
    LockWaits waits;
    waits_ = &waits;
    script_.play(*this);
    std::vector<Contention> contentions = contentions_of(waits, 0);
    LockHolderSearch search(catalog, {&contentions.at(0)});
    search_ = &search;
    script_.play(*this);
    for (ThreadId id = 0; id < catalog.threads.size(); ++id) search.thread_ended(id);
    search.finish();
    std::vector<std::string> lines;
    for (const LockHolder& holder : contentions[0].holders) {
      lines.push_back(fmt::format("@{} {} {}{}{}", holder.thread, path_of(script_, holder.stack),
                                  holder.held_ns,
                                  holder.busy_in != kNone ? " in " + script_.name(holder.busy_in) : "",
                                  holder.other_process ? " elsewhere" : ""));
    }
    return lines;
  }

  void open(const Call& call) override {
    if (search_ != nullptr) search_->open(call);
  }
  void close(const Call& bare) override {
    const std::string name = script_.name(bare.function);
    CallValues values{.arguments = {Value(), Value()}, .result = Value()};
    for (Value& argument : values.arguments) {
      argument.kind = Value::Kind::kPointer;
      argument.bits = static_cast<unsigned char>(name.back());
    }
    values.result->kind = Value::Kind::kSigned;
    values.result->bits = name.starts_with("busy") || name.starts_with("timeout") ? EBUSY : 0;
    Call call = bare;
    if (name.find('_') != std::string::npos) call.values = &values;
    const LockOperation operation = lock_operations(catalog)[call.function];
    if (search_ != nullptr) {
      search_->close(call);
    } else if (call.thread == 0 && operation.may_wait()) {
      waits_->add(call, operation);
    }
  }

  Catalog catalog;

 private:
  Script script_;
  LockWaits* waits_ = nullptr;
  LockHolderSearch* search_ = nullptr;
};

std::vector<std::string> holders(const std::string& steps) { return LockScript(steps).holders(); }

TEST(Locks, TheHolderIsTheCallAroundLockAndUnlock) {
  EXPECT_THAT(holders("@1 run( flush( begin( libguard( lock_A( ) ) ) @0 lock_A( @1 extsync( 5000 ) "
                      "libguard( unlock_A( @0 ) @1 ) ) ) )"),
              ElementsAre("@1 flush>run 5000 in extsync"));
}

TEST(Locks, OtherLocksFailedAttemptsAndEarlierHoldsAreNotBlamed) {
  EXPECT_THAT(holders("@2 early( lock_A( ) 9000 unlock_A( ) ) other( lock_B( ) @1 holder( try_A( ) "
                      "@3 poll( busy_A( ) @0 timeout_A( 5000 ) @1 unlock_A( ) ) @2 unlock_B( ) ) @3 )"),
              ElementsAre("@1 holder 5000"));
}

TEST(Locks, SeveralHoldersShareOneWait) {
  EXPECT_THAT(holders("@1 a( lock_A( ) 100 @0 lock_A( 1000 @1 unlock_A( ) @2 b( lock_A( ) 3000 unlock_A( ) ) "
                      "@1 lock_A( ) 500 unlock_A( ) ) @0 )"),
              ElementsAre("@2 b 3000", "@1 a 1500"));
}

TEST(Locks, ARecursiveMutexIsHeldUntilItsLastUnlock) {
  EXPECT_THAT(
      holders("@1 a( lock_A( ) b( lock_A( ) @0 lock_A( 1000 @1 unlock_A( ) ) 4000 unlock_A( ) ) @0 )"),
      ElementsAre("@1 a 5000"));
}

TEST(Locks, AConditionWaitReleasesTheMutex) {
  for (const std::string wait : {"cond_A(", "cond("}) {
    EXPECT_THAT(holders("@2 idle( lock_A( ) " + wait +
                        " @1 a( lock_A( ) @0 lock_A( 2000 @1 unlock_A( ) ) "
                        "@2 ) 1000 unlock_A( ) ) @0 )"),
                ElementsAre("@1 a 2000", "@2 idle 1000"));
  }
}

TEST(Locks, AHoldThatOutlastsTheWaitHadEndedUnseen) {
  EXPECT_THAT(holders("@1 idle( lock_A( ) @0 lock_A( 2000 ) 900000 @1 unlock_A( ) )"), IsEmpty());
}

TEST(Locks, ReadersHoldUpOnlyWriters) {
  const auto steps = [](const std::string& wait) {
    return "@1 a( read_A( ) @0 " + wait + " 1000 @1 unlock_A( ) ) @2 b( write_A( ) 2000 unlock_A( ) ) @0 )";
  };
  EXPECT_THAT(holders(steps("write_A(")), ElementsAre("@2 b 2000", "@1 a 1000"));
  EXPECT_THAT(holders(steps("read_A(")), ElementsAre("@2 b 2000"));
}

TEST(Locks, DeadlocksAndHoldsFromBeforeTheTape) {
  EXPECT_THAT(holders("@1 a( lock_A( ) lock_B( @0 lock_A( 5000 )u @1 )u )u"),
              ElementsAre("@1 a 5000 in lock_B"));
  EXPECT_THAT(holders("self( lock_A( ) lock_A( 5000 )u )u"), ElementsAre("@0 self 5000 in lock_A"));
  EXPECT_THAT(holders("@1 forgets( lock_A( ) ) @0 lock_A( 5000 )u"), ElementsAre("@1 forgets 5000"));
  EXPECT_THAT(holders("@1 ^a( @0 lock_A( 5000 @1 unlock_A( ) ) @0 )"), ElementsAre("@1 a 5000"));
}

TEST(Locks, AnotherProcessIsBlamedOnlyIfItIsKinAndNoThreadIs) {
  const auto with_process = [](const std::string& steps, ProcessId parent) {
    LockScript script(steps);
    script.catalog.processes.emplace_back().parent = parent;
    script.catalog.threads[1].process = 1;
    return script.holders();
  };
  const std::string steps = "@1 a( lock_A( ) @0 lock_A( 5000 @1 unlock_A( ) ) @0 )";
  EXPECT_THAT(with_process(steps, 0), ElementsAre("@1 a 5000 elsewhere"));
  EXPECT_THAT(with_process(steps, kNone), IsEmpty());
  EXPECT_THAT(with_process("@2 b( lock_A( ) " + steps + " @2 unlock_A( ) )", 0), ElementsAre("@2 b 5000"));
}

}  // namespace
}  // namespace calltape
