# The tests here run under lit, in one suite for each compiler and optimisation mode. See lit.cfg.py.
#
#   BUILD/test/lit/lit -sv BUILD/test/lit                            everything
#   BUILD/test/lit/lit -av BUILD/test/lit/clang-lto/compile/foo.c    one test in one configuration

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Any version of lit and FileCheck will do. The newest is the likeliest to come with a matching lld.
file(GLOB llvm_roots /usr/lib/llvm-*)
list(SORT llvm_roots COMPARE NATURAL ORDER DESCENDING)
find_program(CALLTAPE_FILECHECK FileCheck HINTS ${CALLTAPE_LLVM_ROOT} ${llvm_roots} PATH_SUFFIXES bin)
find_program(CALLTAPE_LIT NAMES lit.py lit NAMES_PER_DIR
             HINTS ${CALLTAPE_LLVM_ROOT} ${llvm_roots} PATH_SUFFIXES build/utils/lit bin)
if(NOT CALLTAPE_FILECHECK OR NOT CALLTAPE_LIT)
  message(FATAL_ERROR "The tests need lit and FileCheck: install llvm-19-tools, or any other llvm-N-tools")
endif()

foreach(compiler gcc clang)
  foreach(mode O0 O2 lto)
    configure_file(lit.site.cfg.py.in ${compiler}-${mode}/lit.site.cfg.py @ONLY)
  endforeach()
endforeach()
file(CONFIGURE OUTPUT lit.site.cfg.py CONTENT [[
# Holds no tests itself: lit finds the suites in the folders below.
config.name = "calltape"
config.test_source_root = config.test_exec_root = "@CMAKE_CURRENT_BINARY_DIR@"
]] @ONLY)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/lit
     CONTENT "#!/bin/sh\nexec '${Python3_EXECUTABLE}' '${CALLTAPE_LIT}' \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

add_test(NAME lit COMMAND ${CMAKE_CURRENT_BINARY_DIR}/lit -sv --no-progress-bar ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(lit PROPERTIES TIMEOUT 1800)
