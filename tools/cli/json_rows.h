// Arrays of objects in JSON.
#pragma once

#include <string_view>

#include "tools/analysis/json_writer.h"

namespace calltape {

// Writes the array `key`, with an object for each item. `write_fields` fills that in.
template <typename Items, typename WriteFields>
void write_rows(JsonWriter& json, std::string_view key, const Items& items, WriteFields write_fields) {
  json.begin_array(key);
  for (const auto& item : items) {
    json.begin_row();
    write_fields(item);
    json.end_object();
  }
  json.end_array();
}

}  // namespace calltape
