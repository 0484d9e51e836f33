add_library(calltape_driver STATIC
  command_line.cc compiler.cc driver.cc firmware_link.cc flags.cc options.cc parts.cc process.cc words.cc
  linker/ini_files.cc linker/inlined_calls.cc linker/link_survey.cc linker/object_file.cc linker/tracer.cc
  linker/wrap_plan.cc linker/wrapper_source.cc linker/wrapping_link.cc)
target_compile_definitions(calltape_driver PRIVATE
  CALLTAPE_PARTS_DIR="${CALLTAPE_PARTS_DIR}" CALLTAPE_HOST_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}")
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
find_package(zydis 4 REQUIRED)
target_link_libraries(calltape_driver PUBLIC calltape_instrument
  PRIVATE calltape_firmware absl::cleanup absl::strings fmt::fmt PkgConfig::libdw Zydis::Zydis)

# -lcalltape_static_pie is a pair of linker scripts; static_pie.S says why.
set(static_pie_object ${CALLTAPE_BUILD_PARTS_DIR}/calltape_static_pie.o)
set(static_pie_scripts ${CALLTAPE_BUILD_PARTS_DIR}/libcalltape_static_pie)
file(CONFIGURE OUTPUT ${static_pie_scripts}.a CONTENT "INPUT(calltape_static_pie.o)\n")
file(CONFIGURE OUTPUT ${static_pie_scripts}.so CONTENT "/* A dynamic link needs nothing. */\n")
add_custom_command(OUTPUT ${static_pie_object} DEPENDS static_pie.S VERBATIM
  COMMAND ${CMAKE_ASM_COMPILER} -fcf-protection -c ${CMAKE_CURRENT_SOURCE_DIR}/static_pie.S -o ${static_pie_object})
add_custom_target(calltape_static_pie DEPENDS ${static_pie_object})
add_dependencies(calltape_driver calltape_static_pie)
install(FILES ${static_pie_object} ${static_pie_scripts}.a ${static_pie_scripts}.so DESTINATION ${CALLTAPE_PARTS_DIR})

# The folder that goes on a traced build's include path. PREFIX/include itself would bring other packages' headers
# along, and as /usr/include it would break #include_next.
file(MAKE_DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR}/include)
file(CREATE_LINK ../../../include/calltape ${CALLTAPE_BUILD_PARTS_DIR}/include/calltape SYMBOLIC)
install(DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR}/include DESTINATION ${CALLTAPE_PARTS_DIR})
