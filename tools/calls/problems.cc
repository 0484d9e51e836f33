#include "tools/calls/problems.h"

#include <fmt/format.h>

#include <algorithm>

namespace calltape {
namespace {

std::string loss_sentence(proto::Loss::Cause cause, uint64_t count) {
  switch (cause) {
    case proto::Loss::NO_MEMORY:
      return fmt::format("{} events are lost: the program had no memory for a ring.", count);
    case proto::Loss::OLD_THREADS:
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
    default:
      return fmt::format("{} events are lost.", count);
  }
}

std::string why_empty(const Catalog& catalog) {
  if (catalog.processes.empty()) {
    return "The tape is empty, because no traced program ran. Build it with `calltape cc`; a setuid program, "
           "or one "
           "run with CALLTAPE=off, records nothing.";
  }
  if (std::ranges::none_of(catalog.functions, &Function::traced)) {
    return "The tape is empty, because the program has the runtime but no traced function. Compile with "
           "`calltape cc` "
           "too, not only link, and check --only and --skip.";
  }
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
  for (const auto& [cause, count] : index.losses) {
    problems.push_back(loss_sentence(cause, count));
    if (cause != proto::Loss::OTHER_VERSION) catalog.lost_events += count;
  }
  if (faults.overwritten_events != 0) {
    problems.push_back(
        fmt::format("{} older events are lost: the flight recorder keeps the newest of each thread. "
                    "Set CALLTAPE_RING=64M to keep more, or use `calltape record` to keep all.",
                    faults.overwritten_events));
  }
  if (faults.unknown_events != 0) {
    problems.push_back(fmt::format("{} events are lost: the tape lacks the names of their functions.",
                                   faults.unknown_events));
  }
  if (faults.corrupt_packets != 0) {
    problems.push_back(fmt::format(
        "{} packets of events are corrupt and were skipped, so counts are too low.", faults.corrupt_packets));
  }
  catalog.damaged = !index.damage.empty() || faults.corrupt_packets != 0 || faults.unknown_events != 0;
  if (events == 0 && problems.empty()) problems.push_back(why_empty(catalog));
}

}  // namespace calltape
