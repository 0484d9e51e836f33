# Sets CALLTAPE_ARCHIVES to static forms of the tool's libraries, which then take the place of the shared ones. A build
# starts the tool for each file, and would spend most of that time on loading those.
option(CALLTAPE_STATIC_LIBRARIES "Link the tool with its libraries' archives, if all are installed" ON)

function(find_archives)
  foreach(name absl_strings protobuf-lite zstd dw elf bz2 lzma z)
    find_library(${name}_archive lib${name}.a NO_CACHE)
    if(NOT ${name}_archive)
      message(STATUS "The tool uses shared libraries, and starts more slowly: there is no lib${name}.a")
      return()
    endif()
    list(APPEND archives ${${name}_archive})
  endforeach()
  cmake_path(GET absl_strings_archive PARENT_PATH folder)
  file(GLOB abseil ${folder}/libabsl_*.a)
  set(CALLTAPE_ARCHIVES ${archives} ${abseil} PARENT_SCOPE)
endfunction()

if(CALLTAPE_STATIC_LIBRARIES)
  find_archives()
endif()
