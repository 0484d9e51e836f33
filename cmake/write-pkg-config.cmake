# Writes OUTPUT, a pkg-config file with the flags that TOOL gives for COMPILER.
cmake_minimum_required(VERSION 3.25)

file(REAL_PATH ${TOOL} tool)
cmake_path(GET tool PARENT_PATH bin_dir)
cmake_path(GET bin_dir PARENT_PATH prefix)

function(ask_for_flags result)
  execute_process(COMMAND ${tool} flags ${ARGN} ${COMPILER} COMMAND_ERROR_IS_FATAL ANY
                  OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "${prefix}/" "\${prefix}/" flags "${flags}")
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

ask_for_flags(compile_flags --plugin-only)
ask_for_flags(link_flags)
cmake_path(GET OUTPUT STEM name)
file(WRITE ${OUTPUT} "prefix=\${pcfiledir}/../..

Name: ${name}
Description: Function tracer for C and C++
Version: ${VERSION}
Cflags: ${compile_flags}
Libs: ${link_flags}
")
