add_library(calltape_record STATIC child.cc process_drain.cc record.cc shared_segment.cc tape_output.cc
                                   $<TARGET_OBJECTS:calltape_runtime_core>)
target_link_libraries(calltape_record PRIVATE calltape_tape Threads::Threads ${CMAKE_DL_LIBS})
