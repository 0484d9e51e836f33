find_package(PkgConfig REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_library(calltape_tape STATIC compression.cc event_words.cc framing.cc tape_index.cc tape_reader.cc tape_writer.cc
  word_runs.cc word_search.cc)
target_include_directories(calltape_tape SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(calltape_tape PUBLIC calltape_proto fmt::fmt absl::flat_hash_map PRIVATE PkgConfig::zstd)
