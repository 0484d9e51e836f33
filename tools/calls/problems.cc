#include "tools/calls/problems.h"

#include <fmt/format.h>

#include <algorithm>

namespace calltape {
namespace {

bool is_recorded_with(Keeping keeping, const Catalog& catalog) {
  return std::ranges::any_of(catalog.processes, [&](const Process& process) {
    return process.keeping == keeping && !process.flight_recorder;
  });
}

std::string loss_sentence(proto::Loss::Cause cause, uint64_t count, const Catalog& catalog) {
  switch (cause) {
    case proto::Loss::NO_MEMORY:
      return fmt::format("{} events are lost: the program had no memory for a ring.", count);
    case proto::Loss::OLD_THREADS:
      if (is_recorded_with(Keeping::kNewest, catalog))
        return fmt::format(
            "{} events are lost: `record --ring` keeps only the latest of the threads that have ended.",
            count);
      return fmt::format(
          "{} events are lost: the flight recorder keeps only the latest of the threads that have ended. "
          "`calltape record` keeps everything.",
          count);
    case proto::Loss::TOO_EARLY:
      return fmt::format("{} events are lost: they came before the C library had started.", count);
    case proto::Loss::WRITE_FAILED:
      return fmt::format("{} events are lost: the recorder could not write them.", count);
    case proto::Loss::OTHER_VERSION:
      return fmt::format(
          "{} programs or libraries were not recorded, because another version of calltape built them.",
          count);
    case proto::Loss::LATE:
      return fmt::format("{} events are lost: signal handlers had interrupted them for too long.", count);
    case proto::Loss::FIRMWARE_RING:
      return fmt::format(
          "{} events are lost: the firmware's ring was full before they were sent. A larger CALLTAPE_RINGS "
          "keeps more.",
          count);
    case proto::Loss::DUMP_DAMAGED:
      return fmt::format("The firmware's dump was damaged or cut short, so counts may be too low{}.",
                         count != 0 ? fmt::format(": at least {} events are lost", count) : "");
    case proto::Loss::UNMASKED:
      return fmt::format("{} events are lost: a handler that cannot be masked had interrupted a hook.",
                         count);
    default:
      return fmt::format("{} events are lost.", count);
  }
}

std::string gap_sentence(Keeping keeping, uint64_t count, const Catalog& catalog) {
  if (keeping == Keeping::kSlowCalls) {
    return fmt::format(
        "{} events are left out: `record --slow` keeps only those around slow calls, so counts are not those "
        "of the whole run.",
        count);
  }
  if (keeping == Keeping::kNewest && is_recorded_with(keeping, catalog)) {
    return fmt::format(
        "{} older events are lost: `record --ring` keeps the newest of each thread. A larger ring keeps "
        "more.",
        count);
  }
  if (keeping == Keeping::kNewest) {
    return fmt::format(
        "{} older events are lost: the flight recorder keeps the newest of each thread. "
        "Set CALLTAPE_RING=64M to keep more, or use `calltape record` to keep all.",
        count);
  }
  return fmt::format(
      "{} events are lost: they were no longer in their threads' rings when the tape was written.", count);
}

std::string why_empty(const Catalog& catalog) {
  if (catalog.processes.empty()) {
    return "The tape is empty, because no traced program ran. Build it with `calltape cc`; a setuid program "
           "records nothing.";
  }
  if (std::ranges::none_of(catalog.functions, &Function::traced)) {
    return "The tape is empty, because the program has the runtime but no traced function. Compile with "
           "`calltape cc` "
           "too, not only link, and check --only and --skip.";
  }
  if (catalog.some_functions_off)
    return "The tape is empty, because none of the functions that were on was called.";
  if (catalog.switched_off)
    return "The tape is empty, because recording was off whenever a traced function was called.";
  return "The tape is empty, because none of the traced functions was called.";
}

}  // namespace

void describe_problems(const TapeIndex& index, const ReadingFaults& faults, Catalog& catalog) {
  std::vector<std::string>& problems = catalog.problems;
  uint64_t events = 0;
  catalog.lost_events = 0;
  for (const Thread& thread : catalog.threads) {
    events += thread.events;
    catalog.lost_events += thread.lost_events;
  }
  const bool keeps_slow_calls = is_recorded_with(Keeping::kSlowCalls, catalog);
  std::map<Keeping, uint64_t> dropped_events = faults.dropped_events;
  for (const auto& [cause, count] : index.losses) {
    if (cause == proto::Loss::OLD_THREADS && keeps_slow_calls) {
      dropped_events[Keeping::kSlowCalls] += count;
    } else {
      problems.push_back(loss_sentence(cause, count, catalog));
    }
    if (cause != proto::Loss::OTHER_VERSION) catalog.lost_events += count;
  }
  const bool no_slow_call = keeps_slow_calls && events == 0 && catalog.slow_calls.empty();
  if (no_slow_call)
    problems.emplace_back("The tape is empty, because no call broke a rule of `record --slow`.");
  for (const auto& [keeping, count] : dropped_events) {
    if (count != 0 && !no_slow_call) problems.push_back(gap_sentence(keeping, count, catalog));
  }
  if (faults.lost_notes != 0) {
    problems.push_back(fmt::format("{} marks or counter values are lost: their text is not on the tape.",
                                   faults.lost_notes));
  }
  if (faults.unknown_events != 0) {
    problems.push_back(fmt::format("{} events are lost: the tape lacks the names of their functions.",
                                   faults.unknown_events));
  }
  if (faults.corrupt_packets != 0) {
    problems.push_back(fmt::format(
        "{} packets of events are corrupt and were skipped, so counts are too low.", faults.corrupt_packets));
  }
  catalog.damaged = !index.damage.empty() || faults.corrupt_packets != 0 || faults.unknown_events != 0 ||
                    index.losses.contains(proto::Loss::DUMP_DAMAGED);
  catalog.switched_off = faults.paused;
  catalog.some_functions_off = faults.some_functions_off;
  for (const ProcessEntry& process : index.processes) {
    catalog.switched_off |= process.switched_off && process.switched_off->ticks() != 0;
    catalog.some_functions_off |= process.switched_off && process.switched_off->some_functions_off();
  }
  if (events == 0) {
    if (problems.empty()) problems.push_back(why_empty(catalog));
  } else if (catalog.some_functions_off) {
    problems.emplace_back(
        "Only some functions were recorded. A call is shown under the nearest of them, and the others' time "
        "is its self time.");
  } else if (catalog.switched_off) {
    problems.emplace_back("Recording was off for some of the run, and counts are only of the rest.");
  }
}

}  // namespace calltape
