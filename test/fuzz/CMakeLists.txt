# Every test build compiles the target. Only that of scripts/fuzz, which has libFuzzer, links it.
add_library(reader_fuzz_target OBJECT reader_fuzzer.cc)
target_link_libraries(reader_fuzz_target PUBLIC calltape_analysis calltape_calls)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(reader_fuzzer)
  target_link_libraries(reader_fuzzer PRIVATE reader_fuzz_target)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
