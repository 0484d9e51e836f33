// How the views tell time off the processor from time on it.
#pragma once

#include <string>

#include "tools/calls/schedule.h"
#include "tools/text/json_writer.h"
#include "tools/text/quantities.h"

namespace calltape {

// `12 us on the CPU, 5.06 ms blocked`. Parts under a hundredth are left out, and all is if no other remains.
inline std::string off_cpu_text(const OffCpu& off, MeasuredTime whole) {
  std::string text;
  for (const CpuState state : kOffCpuStates) {
    if (off[state] > whole.ns / 100)
      text.append(", " + format_duration(off[state]) + ' ').append(name_of(state));
  }
  if (text.empty()) return text;
  return format_time({std::max<int64_t>(whole.ns - off.total(), 0), whole.estimated}) + " on the CPU" + text;
}

// Writes nothing if there is no such time.
inline void write_off_cpu(JsonWriter& json, const OffCpu& off) {
  if (off.total() == 0) return;
  json.key("off_cpu");
  json.begin_object();
  for (const CpuState state : kOffCpuStates) json.field(std::string(name_of(state)) + "_ns", off[state]);
  json.end_object();
}

}  // namespace calltape
