# The recorder uses this part too.
add_library(calltape_process_memory STATIC process_memory.cc)
target_link_libraries(calltape_process_memory PRIVATE fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /process_memory.cc$)
add_library(calltape_live STATIC ${sources})
target_link_libraries(calltape_live PUBLIC calltape_process_memory calltape_record fmt::fmt PRIVATE calltape_instrument calltape_tape)
target_include_directories(calltape_live SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
