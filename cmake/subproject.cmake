# What happens when another project takes calltape in with FetchContent or add_subdirectory.
#
# calltape_instrument() runs the tool while that project is configured, and the project's compiler may be for another
# machine. So calltape is built here and now, with the host's compiler, and then found like an installed one.

set(compilers ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER})
list(TRANSFORM compilers REPLACE "clang\\+\\+([^/]*)$" "clang\\1")
list(TRANSFORM compilers REPLACE "g\\+\\+([^/]*)$" "gcc\\1")
list(TRANSFORM compilers REPLACE "c\\+\\+$" "cc")
if(NOT compilers)
  message(FATAL_ERROR "Take calltape in after project() has enabled C or C++, so that it knows the compiler")
endif()
list(REMOVE_DUPLICATES compilers)
set(CALLTAPE_COMPILERS "${compilers}" CACHE STRING "The compilers to build a plugin for")
set(CALLTAPE_BUILD_DIR ${CMAKE_CURRENT_BINARY_DIR}/host CACHE PATH "Where calltape is built")
set(CALLTAPE_BUILD_OPTIONS "" CACHE STRING "More arguments for configuring calltape")

set(variables CC CXX ASM CFLAGS CXXFLAGS ASMFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE CMAKE_BUILD_TYPE)
list(TRANSFORM variables PREPEND --unset=)
set(host_cmake ${CMAKE_COMMAND} -E env ${variables} ${CMAKE_COMMAND})
cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)

message(STATUS "Building calltape in ${CALLTAPE_BUILD_DIR}. The first time takes a few minutes.")
execute_process(COMMAND ${host_cmake} -S ${CMAKE_CURRENT_SOURCE_DIR} -B ${CALLTAPE_BUILD_DIR} --log-level=WARNING
                        "-DCALLTAPE_COMPILERS=${CALLTAPE_COMPILERS}" ${CALLTAPE_BUILD_OPTIONS}
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${host_cmake} --build ${CALLTAPE_BUILD_DIR} --parallel ${jobs}
                RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "Building calltape failed:\n${log}")
endif()
include(${CALLTAPE_BUILD_DIR}/lib/cmake/calltape/calltape-config.cmake)
