// The files of web/, which the build embeds.
#pragma once

namespace calltape {

struct WebFile {
  const char* text;
  const char* sha256_hex;
};

extern const WebFile kPageMarkup;  // With @STYLE@, @SCRIPT@, their hashes and @DATA@ still to be filled in.
extern const WebFile kPageStyle;
extern const WebFile kPageScript;

}  // namespace calltape
