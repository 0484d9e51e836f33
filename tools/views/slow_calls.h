// The calls that `record --slow` kept.
#pragma once

#include <string>

#include "tools/text/json_writer.h"
#include "tools/views/query.h"

namespace calltape {

// For each rule a heading, and a line for each call with the --time that shows it. Only those calls are
// listed that the thread and time filters touch.
void print_slow_calls(const Query& query, std::string& out);

// The key "slow_calls".
void write_slow_calls(const Query& query, JsonWriter& json);

}  // namespace calltape
