# A plugin fits one GCC release. It serves CALLTAPE_GCC if that is set, or else the first GCC that has its headers.

set(supported_major 12)

# Sets `headers` to the plugin headers of `compiler`, if it is a GCC that the plugin supports.
function(find_plugin_headers compiler headers)
  unset(${headers} PARENT_SCOPE)
  foreach(question dumpversion dumpmachine print-file-name=plugin)
    string(MAKE_C_IDENTIFIER ${question} answer)
    execute_process(COMMAND ${compiler} -${question} OUTPUT_VARIABLE ${answer}
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endforeach()
  if(dumpversion MATCHES "^${supported_major}(\\.|$)" AND dumpmachine MATCHES "^x86_64-.*linux"
     AND EXISTS ${print_file_name_plugin}/include/gcc-plugin.h)
    set(${headers} ${print_file_name_plugin}/include PARENT_SCOPE)
  endif()
endfunction()

function(has_plugin_headers result compiler)
  find_plugin_headers(${compiler} headers)
  if(NOT headers)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(CALLTAPE_GCC NAMES gcc-${supported_major} gcc VALIDATOR has_plugin_headers
             DOC "The GCC that the plugin is built for")
if(NOT CALLTAPE_GCC)
  message(STATUS "Skipping the GCC plugin: no GCC ${supported_major} for x86-64 has plugin headers "
                 "(Debian: gcc-${supported_major}-plugin-dev)")
  return()
endif()
find_plugin_headers(${CALLTAPE_GCC} gcc_headers)
if(NOT gcc_headers)
  message(FATAL_ERROR "CALLTAPE_GCC=${CALLTAPE_GCC} is not a GCC ${supported_major} for x86-64 with plugin headers")
endif()

cmake_path(GET CALLTAPE_GCC PARENT_PATH gcc_folder)
cmake_path(GET CALLTAPE_GCC FILENAME gcc_name)
string(REPLACE gcc g++ gxx_name ${gcc_name})
find_program(CALLTAPE_GXX ${gxx_name} HINTS ${gcc_folder} DOC "The C++ driver of CALLTAPE_GCC")

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_gcc_plugin MODULE ${sources})
target_include_directories(calltape_gcc_plugin SYSTEM PRIVATE ${gcc_headers})
# GCC has no type information for its classes, so a pass cannot have any either.
target_compile_options(calltape_gcc_plugin PRIVATE -fno-rtti)
target_link_libraries(calltape_gcc_plugin PRIVATE calltape_instrument)
set_target_properties(calltape_gcc_plugin PROPERTIES
  PREFIX ""
  OUTPUT_NAME calltape_gcc${supported_major}
  LIBRARY_OUTPUT_DIRECTORY $<1:${CALLTAPE_BUILD_PARTS_DIR}>
  CXX_VISIBILITY_PRESET hidden)
install(TARGETS calltape_gcc_plugin LIBRARY DESTINATION ${CALLTAPE_PARTS_DIR})
