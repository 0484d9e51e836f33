#include "tools/views/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tools/text/quantities.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

constexpr int kFailedStatus = 3;
constexpr int kUndecidedStatus = 4;

// Warns of each check that fails, and returns the exit status.
int judge(const TapeComparison& diff, const std::vector<DiffCheck>& checks) {
  int status = 0;
  for (const DiffCheck& check : checks) {
    if (!check.fails(diff.runs, diff.sequences)) continue;
    status = kFailedStatus;
    std::string sentence = fmt::format("The check '{}' fails", check.text);
    if (const std::vector<Change> offenders = check.offenders(diff.runs); !offenders.empty()) {
      std::string name = "the whole run";
      if (offenders.front().function != kNone) {
        const auto [query, id] = diff.function(offenders.front().function);
        name = query.names().name(id);
      }
      sentence += fmt::format(": {} {}", name, percent_text(offenders.front()));
      if (offenders.size() > 1) sentence += fmt::format(", and {} more", format_count(offenders.size() - 1));
    }
    print_warning(sentence + ".");
  }
  if (checks.empty() || diff.is_whole()) return status;
  print_warning("The checks cannot be decided, because a tape is not a whole run.");
  return kUndecidedStatus;
}

std::array<std::vector<std::string>, 2> sides_of(const ViewOptions& view, const DiffOptions& options) {
  if (!view.tapes.empty() && !options.second_side.empty()) return {view.tapes, options.second_side};
  if (view.tapes.size() == 2) return {std::vector{view.tapes[0]}, std::vector{view.tapes[1]}};
  throw UsageError("give two tapes, or several a side as in `calltape diff A... --vs B...`");
}

}  // namespace

int show_diff(const ViewOptions& view, const DiffOptions& options) {
  constexpr uint32_t kUsualRows = 10;
  std::vector<DiffCheck> checks;
  try {
    for (const std::string& text : options.checks)
      std::ranges::move(parse_diff_checks(text), std::back_inserter(checks));
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("--fail-on: {}", error.what()));
  }
  const TapeComparison diff(view, sides_of(view, options));
  try {
    if (view.json) {
      write_diff(diff, options.top.value_or(UINT32_MAX), checks);
    } else {
      print_diff(diff, options.top.value_or(kUsualRows));
    }
  } catch (const OutputClosed&) {  // NOLINT(bugprone-empty-catch): `| head` must not let a check pass.
  }
  std::ranges::for_each(diff.problems(), print_warning);
  return judge(diff, checks);
}

}  // namespace calltape
