# The tests here run under lit, in suites: each is a compiler in an optimisation mode. See lit.cfg.py.
#
#   BUILD/test/lit/lit -sv BUILD/test/lit                            what the table below chooses
#   BUILD/test/lit/lit -sv BUILD/test/lit -D all                     every test with every compiler of this machine
#   BUILD/test/lit/lit -av BUILD/test/lit/clang-lto/compile/foo.c    one test in one suite

# The main compilers run every test in every mode, as the suites gcc-MODE and clang-MODE.
function(choose_main_compiler result preferred)
  set(ids ${ARGN})
  if(preferred IN_LIST ids)
    list(PREPEND ids ${preferred})
  endif()
  list(POP_FRONT ids first)
  set(${result} "${first}" PARENT_SCOPE)
endfunction()
choose_main_compiler(main_gcc gcc-12 ${CALLTAPE_HOST_GCCS})
choose_main_compiler(main_clang clang-19 ${CALLTAPE_CLANGS})

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Any version of lit and FileCheck will do. The newest is the likeliest to come with a matching lld.
file(GLOB llvm_roots /usr/lib/llvm-*)
list(SORT llvm_roots COMPARE NATURAL ORDER DESCENDING)
find_program(CALLTAPE_FILECHECK FileCheck HINTS ${${main_clang}_HEADERS}/.. ${llvm_roots} PATH_SUFFIXES bin)
find_program(CALLTAPE_LIT NAMES lit.py lit NAMES_PER_DIR
             HINTS ${${main_clang}_HEADERS}/.. ${llvm_roots} PATH_SUFFIXES build/utils/lit bin)
if(NOT CALLTAPE_FILECHECK OR NOT CALLTAPE_LIT)
  message(FATAL_ERROR "The tests need lit and FileCheck: install llvm-19-tools, or any other llvm-N-tools")
endif()

# add_suite(NAME COMPILER MODE [FOLDERS folder...]): COMPILER is an id from cmake/compilers.cmake, and the suite is
# left out if it has no plugin. The folders are those that run without `-D all`; the default is all of them.
# With TARGET TRIPLE [FLAGS flag...], its programs run under qemu-user, and emulated.txt chooses the tests.
# TREE is another folder for bin/calltape and its parts.
function(add_suite name id mode)
  cmake_parse_arguments(PARSE_ARGV 3 suite "" "TARGET;TREE" "FOLDERS;FLAGS")
  if(NOT ${id}_CC OR (suite_TARGET AND NOT suite_TARGET IN_LIST CALLTAPE_RUNTIME_TRIPLES))
    return()
  endif()
  string(REGEX MATCH "gcc|clang" family ${id})
  set(cc ${${id}_CC})
  set(cxx ${${id}_CXX})
  set(major ${${id}_MAJOR})
  set(gcc ${${main_gcc}_CC})
  set(clang ${${main_clang}_CC})
  set(${family} ${cc})
  configure_file(lit.site.cfg.py.in ${name}/lit.site.cfg.py @ONLY)
  set_property(DIRECTORY APPEND PROPERTY suites ${name})
  if(suite_TARGET)
    set_property(DIRECTORY APPEND PROPERTY emulated_suites ${name})
  endif()
endfunction()

function(add_emulated_suites name triple mode clang)
  set(ids ${CALLTAPE_GCCS})
  list(FILTER ids INCLUDE REGEX ^${triple}-)
  list(POP_FRONT ids gcc)
  add_suite(${name}-gcc-${mode} "${gcc}" ${mode} TARGET ${triple} FLAGS ${ARGN})
  if(triple MATCHES ^arm)
    list(APPEND ARGN -fuse-ld=lld -Qunused-arguments)  # GNU ld 2.40 crashes on Clang's LTO objects for ARM.
  endif()
  if(clang STREQUAL "CLANG")
    add_suite(${name}-clang-${mode} "${main_clang}" ${mode} TARGET ${triple} FLAGS --target=${triple} ${ARGN})
  endif()
endfunction()

# The table of suites.
set(other_compilers ${CALLTAPE_HOST_GCCS} ${CALLTAPE_CLANGS})
list(REMOVE_ITEM other_compilers "${main_gcc}" "${main_clang}")
foreach(mode O0 O2 lto)
  add_suite(gcc-${mode} "${main_gcc}" ${mode})
  add_suite(clang-${mode} "${main_clang}" ${mode})
  add_emulated_suites(aarch64 aarch64-linux-gnu ${mode} CLANG)
  add_emulated_suites(arm arm-linux-gnueabihf ${mode} CLANG -marm)
  add_emulated_suites(thumb arm-linux-gnueabihf ${mode} CLANG -mthumb)
  add_emulated_suites(hppa hppa-linux-gnu ${mode} NO_CLANG)
  add_emulated_suites(sparc64 sparc64-linux-gnu ${mode} CLANG)
endforeach()
foreach(id IN LISTS other_compilers)
  add_suite(${id}-O0 ${id} O0 FOLDERS control-flow values)
  add_suite(${id}-O2 ${id} O2 FOLDERS gcc clang compile control-flow counts property selection values)
  add_suite(${id}-lto ${id} lto FOLDERS compile counts)
endforeach()

# The tool finds its parts beside itself, so a second name for it takes the sanitized runtime.
if(main_gcc)
  set(tree ${PROJECT_BINARY_DIR}/sanitized)
  add_custom_command(
    OUTPUT ${tree}/bin/calltape
    COMMAND mkdir -p ${tree}/bin
    COMMAND ln -f $<TARGET_FILE:calltape> ${tree}/bin/calltape
    COMMAND ln -sf ${CALLTAPE_BUILD_PARTS_DIR}/include $<TARGET_FILE:plugin-${main_gcc}> ${tree}/${CALLTAPE_PARTS_DIR}
    DEPENDS calltape)
  add_custom_target(sanitized-tool ALL DEPENDS ${tree}/bin/calltape)
  add_suite(sanitized-gcc-O2 ${main_gcc} O2 TREE ${tree} FOLDERS processes signals targets values)
endif()

# lit runs whatever suites it finds, so those of an earlier configuration must go.
get_property(suites DIRECTORY PROPERTY suites)
file(GLOB site_files RELATIVE ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/*/lit.site.cfg.py)
foreach(site_file IN LISTS site_files)
  cmake_path(GET site_file PARENT_PATH name)
  if(NOT name IN_LIST suites)
    file(REMOVE_RECURSE ${CMAKE_CURRENT_BINARY_DIR}/${name})
  endif()
endforeach()
get_property(emulated_suites DIRECTORY PROPERTY emulated_suites)
file(CONFIGURE OUTPUT lit.site.cfg.py CONTENT [[
# Holds no tests itself: lit finds the suites in the folders below.
import runpy

config.name = "calltape"
tests_of = runpy.run_path("@CMAKE_CURRENT_SOURCE_DIR@/emulated.py")["tests_of"]
config.excludes = [name for name in "@emulated_suites@".split(";") if not tests_of(name, lit_config.params)]
config.test_source_root = config.test_exec_root = "@CMAKE_CURRENT_BINARY_DIR@"
]] @ONLY)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/lit
     CONTENT "#!/bin/sh\nexec '${Python3_EXECUTABLE}' '${CALLTAPE_LIT}' \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

add_test(NAME lit COMMAND ${CMAKE_CURRENT_BINARY_DIR}/lit -sv --no-progress-bar ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(lit PROPERTIES TIMEOUT 1800)
