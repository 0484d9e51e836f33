file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_calls STATIC ${sources})
target_link_libraries(calltape_calls PUBLIC calltape_tape absl::btree PRIVATE calltape_instrument Threads::Threads)
