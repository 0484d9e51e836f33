add_library(calltape_filter STATIC filter.cc selection.cc value_condition.cc)
target_link_libraries(calltape_filter
  PUBLIC absl::flat_hash_map calltape_text PRIVATE absl::strings calltape_instrument)
