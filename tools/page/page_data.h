// The JSON that the page's scripts read: web/model.js and web/threads.js are its other end.
#pragma once

#include <string>

#include "tools/page/findings.h"

namespace calltape {

// Every string in it is printable.
std::string page_data(const ExportJob& job, const Findings& findings);

}  // namespace calltape
