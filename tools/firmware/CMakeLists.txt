file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_firmware STATIC ${sources})
target_include_directories(calltape_firmware PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(calltape_firmware
  PUBLIC calltape_record absl::flat_hash_map PRIVATE calltape_tape calltape_unwind absl::strings fmt::fmt)
target_include_directories(calltape_firmware SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# The firmware runtime is installed as source, since it must be compiled for each processor and ABI.
foreach(port baremetal rtems)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/port/${port}/*.[ch])
  file(COPY ${files} DESTINATION ${CALLTAPE_BUILD_PARTS_DIR}/${port})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  install(FILES ${files} DESTINATION ${CALLTAPE_PARTS_DIR}/${port})
endforeach()

# Never built: it gives the linter commands for the files that the unit tests leave out.
set(port ${PROJECT_SOURCE_DIR}/runtime/port)
add_library(calltape_firmware_lint OBJECT EXCLUDE_FROM_ALL
  ${port}/baremetal/counter.c ${port}/baremetal/default_rings.c ${port}/baremetal/trigger.c ${port}/rtems/rtems.c)
target_include_directories(calltape_firmware_lint PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
