// `calltape export --format html`: one file that shows a tape in a browser, with no network.
#pragma once

#include "tools/export/export_job.h"

namespace calltape {

void write_page(const ExportJob& job, Output& out);

}  // namespace calltape
