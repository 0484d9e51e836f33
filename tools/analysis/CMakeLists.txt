find_package(RapidJSON REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_analysis STATIC ${sources})
target_include_directories(calltape_analysis SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(calltape_analysis
  PUBLIC absl::flat_hash_map calltape_calls fmt::fmt
  PRIVATE absl::strings calltape_instrument)
