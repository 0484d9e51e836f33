#include "tools/page/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "tools/page/page_data.h"
#include "tools/page/web_files.h"

namespace calltape {
namespace {

// The page's Content-Security-Policy allows only the script and the style that have these hashes.
std::string policy_hash(const WebFile& file) {
  return absl::Base64Escape(absl::HexStringToBytes(file.sha256_hex));
}

}  // namespace

void write_page(const ExportJob& job, Output& out) {
  // Without a `<`, no string can end its script element or open a comment in it.
  const std::string data = absl::StrReplaceAll(page_data(job, gather_findings(job)), {{"<", "\\u003c"}});
  out.write(absl::StrReplaceAll(kPageMarkup.text, {{"@STYLE@", kPageStyle.text},
                                                   {"@STYLE_HASH@", policy_hash(kPageStyle)},
                                                   {"@SCRIPT@", kPageScript.text},
                                                   {"@SCRIPT_HASH@", policy_hash(kPageScript)},
                                                   {"@DATA@", data}}));
}

}  // namespace calltape
