file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_live STATIC ${sources})
target_link_libraries(calltape_live PUBLIC calltape_elf calltape_record fmt::fmt PRIVATE calltape_instrument calltape_tape)
target_include_directories(calltape_live SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
