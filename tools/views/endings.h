// How each process ended, and in which call.
#pragma once

#include <string>
#include <vector>

#include "tools/text/json_writer.h"
#include "tools/views/query.h"

namespace calltape {

bool failed(const Ending& ending);

// `server (pid 12) died of SIGSEGV`.
std::string describe_end_of_process(const Process& process);
// `server (pid 12) died of SIGSEGV in parse <- serve <- main`. Call these after reading.
std::string describe_ending(const Query& query, ProcessId id);

struct EndingLine {
  std::string text;
  bool failed = false;
};

// A line for each process. Of many, only the first that failed get one, and the others are counted.
std::vector<EndingLine> ending_lines(const Query& query);
void print_endings(const Query& query, std::string& out);

// The key "processes".
void write_processes(const Query& query, JsonWriter& json);

}  // namespace calltape
