add_library(calltape_driver STATIC
  command_line.cc compiler.cc driver.cc firmware_link.cc flags.cc options.cc parts.cc process.cc words.cc
  linker/ini_files.cc linker/inlined_calls.cc linker/link_survey.cc linker/object_file.cc linker/tracer.cc
  linker/wrap_plan.cc linker/wrapper_source.cc linker/wrapping_link.cc)
target_compile_definitions(calltape_driver PRIVATE
  CALLTAPE_PARTS_DIR="${CALLTAPE_PARTS_DIR}" CALLTAPE_HOST_PROCESSOR="${CMAKE_SYSTEM_PROCESSOR}")
find_package(zydis 4 REQUIRED)
target_link_libraries(calltape_driver PUBLIC calltape_instrument
  PRIVATE calltape_elf calltape_firmware absl::strings fmt::fmt Zydis::Zydis)

# What the compilers that got a plugin are, so that the launcher need not run one to ask. An upgrade may put another
# major version in a file's place, unless its path has the number. Clang takes a target from the start of its name.
set(known_compilers "")
foreach(id IN LISTS CALLTAPE_GCCS CALLTAPE_CLANGS)
  set(family kGcc)
  if(id IN_LIST CALLTAPE_CLANGS)
    set(family kClang)
  endif()
  foreach(command IN ITEMS ${${id}_CC} ${${id}_CXX})
    file(REAL_PATH ${command} file)
    if(file MATCHES "[-/]${${id}_MAJOR}($|[./])" AND NOT command MATCHES "-clang[^/]*$")
      string(APPEND known_compilers "{Family::${family}, ${${id}_MAJOR}, \"${${id}_TARGET}\", \"${file}\"},\n")
    endif()
  endforeach()
endforeach()
file(CONFIGURE OUTPUT known_compilers.inc CONTENT "${known_compilers}")
set_source_files_properties(compiler.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# -lcalltape_static_pie is a pair of linker scripts; static_pie.c says why. Of the other targets, only aarch64 has
# static PIEs.
function(add_static_pie name parts_dir compiler branch_protection)
  set(object ${PROJECT_BINARY_DIR}/${parts_dir}/calltape_static_pie.o)
  set(scripts ${PROJECT_BINARY_DIR}/${parts_dir}/libcalltape_static_pie)
  file(CONFIGURE OUTPUT ${scripts}.a CONTENT "INPUT(calltape_static_pie.o)\n")
  file(CONFIGURE OUTPUT ${scripts}.so CONTENT "/* A dynamic link needs nothing. */\n")
  add_custom_command(OUTPUT ${object} DEPENDS static_pie.c VERBATIM
    COMMAND ${compiler} -O2 -fPIE -fno-stack-protector ${branch_protection}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/static_pie.c -o ${object})
  add_custom_target(${name} DEPENDS ${object})
  add_dependencies(calltape_driver ${name})
  install(FILES ${object} ${scripts}.a ${scripts}.so DESTINATION ${parts_dir})
endfunction()

# Never built. It gives editors and clang-tidy a command.
add_library(calltape_static_pie_source OBJECT EXCLUDE_FROM_ALL static_pie.c)
add_static_pie(calltape_static_pie ${CALLTAPE_PARTS_DIR} ${CMAKE_C_COMPILER} -fcf-protection)
foreach(triple IN LISTS CALLTAPE_RUNTIME_TRIPLES)
  if(triple MATCHES "^aarch64-")
    add_static_pie(static-pie-${triple} ${CALLTAPE_PARTS_DIR}/${triple} ${${triple}_CC} -mbranch-protection=standard)
  endif()
endforeach()

# The folder that goes on a traced build's include path. PREFIX/include itself would bring other packages' headers
# along, and as /usr/include it would break #include_next.
file(MAKE_DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR}/include)
file(CREATE_LINK ../../../include/calltape ${CALLTAPE_BUILD_PARTS_DIR}/include/calltape SYMBOLIC)
install(DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR}/include DESTINATION ${CALLTAPE_PARTS_DIR})
