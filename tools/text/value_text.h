// Arguments and results as people read them, and as JSON. All text is printable and valid UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "tools/calls/call_stream.h"

namespace calltape {

class JsonWriter;

// `7`, `RED`, `'a'`, `"alpha"`, `"cut sho"...`, `0x7f30`, `NULL`, `{x=1, y=2}`, or `?` if it is unavailable.
std::string value_text(const Value& value);

// `key="alpha"`, or the value alone if it has no name.
std::string named_value_text(const Value& value);

// `(key="alpha", id=7) = 15`, to follow a function's name.
std::string call_values_text(const CallValues& values);

// Adds the keys "arguments", and "result" and "variadic" if they apply, to an open object.
void write_call_values(JsonWriter& json, const CallValues& values);

// In double quotes, with C's escapes.
std::string quoted_text(std::string_view bytes);

}  // namespace calltape
