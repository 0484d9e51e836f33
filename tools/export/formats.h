// The formats of other tools. export_job.h has what they share.
#pragma once

#include "tools/export/export_job.h"

namespace calltape {

void write_folded(const ExportJob& job, Output& out);

}  // namespace calltape
