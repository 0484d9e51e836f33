#include "tools/views/tape_comparison.h"

#include <algorithm>
#include <future>
#include <set>

#include "tools/views/endings.h"

namespace calltape {
namespace {

RunSummary summarise(TapeComparison::Tape& tape, std::span<const FunctionKey> keys, size_t key_count,
                     bool show_progress) {
  const Catalog& catalog = tape.query->catalog();
  RunSummariser summariser(catalog, keys, key_count);
  tape.query->read(summariser, show_progress);
  RunSummary summary = summariser.finish();
  tape.problems = tape.query->problems();
  tape.lost_events = catalog.lost_events;
  const bool only_slow_calls =
      std::ranges::count(catalog.processes, Keeping::kSlowCalls, &Process::keeping) > 0;
  tape.whole = catalog.lost_events == 0 && !catalog.damaged && !summary.has_gaps && !only_slow_calls &&
               summary.all.calls > 0;
  return summary;
}

// A run that was cut off, or not recorded throughout, compares only with others that were too.
void note_unlike_runs(std::array<TapeComparison::Side, 2>& sides) {
  const auto is_shared = [&](auto has_trait) {
    return std::ranges::all_of(sides, [&](const TapeComparison::Side& side) {
      return std::ranges::all_of(side.tapes,
                                 [&](const auto& tape) { return has_trait(tape.query->catalog()); });
    });
  };
  const auto was_switched = [](const Catalog& catalog) {
    return catalog.switched_off || catalog.some_functions_off;
  };
  for (TapeComparison::Side& side : sides) {
    for (TapeComparison::Tape& tape : side.tapes) {
      const Catalog& own = tape.query->catalog();
      if (was_switched(own) && !is_shared(was_switched)) tape.whole = false;
      std::set<std::pair<Ending::Kind, std::optional<int>>> seen;
      for (ProcessId id = 0; id < own.processes.size(); ++id) {
        const Ending& ending = own.processes[id].ending;
        const auto ends_so = [&](const Catalog& catalog) {
          return std::ranges::any_of(catalog.processes, [&](const Process& process) {
            return process.ending.kind == ending.kind && process.ending.code == ending.code;
          });
        };
        const bool cut_off = ending.kind == Ending::Kind::kSignal || ending.kind == Ending::Kind::kRunning;
        if (!(cut_off || failed(ending)) || !seen.emplace(ending.kind, ending.code).second ||
            is_shared(ends_so))
          continue;
        tape.problems.push_back("Unlike in another run, " + describe_ending(*tape.query, id) + ".");
        if (cut_off) tape.whole = false;
      }
    }
  }
}

}  // namespace

TapeComparison::TapeComparison(const ViewOptions& options,
                               const std::array<std::vector<std::string>, 2>& paths) {
  std::vector<const Catalog*> catalogs;
  for (size_t side = 0; side < 2; ++side) {
    for (const std::string& path : paths[side]) {
      ViewOptions one = options;
      one.tapes = {path};
      sides[side].tapes.push_back({path, std::make_unique<Query>(one, Untraced::kIndirectTargets)});
      queries_.push_back(sides[side].tapes.back().query.get());
      catalogs.push_back(&queries_.back()->catalog());
    }
  }
  const MatchedFunctions matched(catalogs);
  origins_ = matched.origins;

  std::array<std::vector<RunSummary>, 2> summaries;
  // The two sides are read at the same time, so only the first shows its progress.
  const auto read_side = [&](size_t side) {
    auto keys = matched.keys.begin() + side * paths[0].size();
    for (Tape& tape : sides[side].tapes) {
      const RunSummary& summary =
          summaries[side].emplace_back(summarise(tape, *keys++, origins_.size(), side == 0));
      if (!have_equal_sequences(summary.sequences, summaries[side].front().sequences))
        sides[side].repeatable = false;
    }
  };
  std::future<void> second_side = std::async(std::launch::async, read_side, 1);
  read_side(0);
  second_side.get();
  note_unlike_runs(sides);
  runs = compare_runs(summaries[0], summaries[1]);

  const auto source = [&](size_t side) {
    Query* query = sides[side].tapes.front().query.get();
    return SequenceSource{query->catalog(), matched.keys[side * paths[0].size()],
                          summaries[side].front().sequences,
                          [=](CallSink& sink) { query->read(sink, side == 0); }};
  };
  sequences = compare_sequences(source(0), source(1));
}

std::pair<const Query&, FunctionId> TapeComparison::function(FunctionKey key) const {
  return {*queries_[origins_[key].catalog], origins_[key].function};
}

bool TapeComparison::is_whole() const {
  return std::ranges::all_of(sides,
                             [](const Side& side) { return std::ranges::all_of(side.tapes, &Tape::whole); });
}

std::vector<std::string> TapeComparison::problems() const {
  std::vector<std::string> sentences;
  std::array<bool, 2> has_exactness = {};
  for (const Side& side : sides) {
    for (const Tape& tape : side.tapes) {
      for (const std::string& problem : tape.problems)
        sentences.push_back(problem.starts_with(tape.path) ? problem : tape.path + ": " + problem);
      if (!tape.whole)
        sentences.push_back(tape.path + ": It is not a whole run, so differences may be false or missed.");
      for (const Process& process : tape.query->catalog().processes)
        has_exactness[process.exact ? 1 : 0] = true;
    }
  }
  if (has_exactness[0] && has_exactness[1])
    sentences.emplace_back(
        "Only some of the runs were recorded with --exact, which makes short calls slower.");
  return sentences;
}

}  // namespace calltape
