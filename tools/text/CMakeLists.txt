find_package(RapidJSON REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_text STATIC ${sources})
target_include_directories(calltape_text SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIRS})
target_link_libraries(calltape_text
  PUBLIC fmt::fmt PRIVATE absl::flat_hash_map absl::strings calltape_instrument Threads::Threads)
