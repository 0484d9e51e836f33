file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_analysis STATIC ${sources})
target_link_libraries(calltape_analysis
  PUBLIC absl::flat_hash_map calltape_calls calltape_filter calltape_text
  PRIVATE absl::strings calltape_instrument)
