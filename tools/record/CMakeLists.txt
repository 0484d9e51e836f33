file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_record STATIC ${sources} $<TARGET_OBJECTS:calltape_runtime_core>)
target_link_libraries(calltape_record
  PUBLIC calltape_tape
  PRIVATE absl::strings calltape_analysis calltape_instrument calltape_unwind Threads::Threads ${CMAKE_DL_LIBS})
