// The formats of other tools. export_job.h has what they share.
#pragma once

#include "tools/export/export_job.h"

namespace calltape {

void write_callgrind(const ExportJob& job, Output& out);
void write_chrome(const ExportJob& job, Output& out);
void write_dot(const ExportJob& job, Output& out);
void write_folded(const ExportJob& job, Output& out);
void write_gmon(const ExportJob& job, Output& out);
// For `gprof -S`: the functions of a gmon.out that is written with ExportJob::own_symbols.
void write_gmon_symbols(const ExportJob& job, Output& out);
void write_perfetto(const ExportJob& job, Output& out);
void write_pprof(const ExportJob& job, Output& out);

// CTF is a folder. Replaces one that is empty or holds an earlier export, and returns the bytes written.
uint64_t write_ctf(const ExportJob& job, const std::string& folder);

}  // namespace calltape
