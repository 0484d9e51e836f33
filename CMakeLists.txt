cmake_minimum_required(VERSION 3.25)
project(calltape VERSION 0.1.0 LANGUAGES C CXX ASM)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(CALLTAPE_WERROR "Treat compiler warnings as errors" OFF)
option(CALLTAPE_TESTS "Build the tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${CALLTAPE_WERROR}>:-Werror>)
# GCC 12 sees overlapping copies in "text" + std::string where there are none (GCC bug 105329).
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the layout of an installation, so that the tool finds its parts the same way in both.
set(CALLTAPE_PARTS_DIR lib/calltape)
set(CALLTAPE_BUILD_PARTS_DIR ${PROJECT_BINARY_DIR}/${CALLTAPE_PARTS_DIR})

include(cmake/compilers.cmake)
include(cmake/plugins.cmake)
add_subdirectory(instrument)
add_subdirectory(gcc-plugin)
add_subdirectory(llvm-pass)
add_subdirectory(runtime)
add_subdirectory(proto)
add_subdirectory(tools)
add_subdirectory(cmake)

if(CALLTAPE_TESTS)
  enable_testing()
  add_subdirectory(test/unit)
  add_subdirectory(test/unwind)
  add_subdirectory(test/lit)
  add_subdirectory(test/fuzz)
endif()
