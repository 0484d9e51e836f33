# add_plugins(PREFIX ID...) builds the sources of the current folder into PREFIXMAJOR.so for each of the compilers,
# as the target plugin-ID.
#
# Nearly all of the time goes into reading the compiler's headers, so a plugin is one translation unit, and the
# names that are local to a file must differ from those of its neighbours.
function(add_plugins prefix)
  # The launcher would go on using a plugin that is no longer kept up to date.
  file(GLOB_RECURSE stale ${CALLTAPE_BUILD_PARTS_DIR}/${prefix}*.so)
  foreach(id IN LISTS ARGN)
    list(REMOVE_ITEM stale ${PROJECT_BINARY_DIR}/${${id}_PARTS_DIR}/${prefix}${${id}_MAJOR}.so)
  endforeach()
  if(stale)
    file(REMOVE ${stale})
  endif()

  if(NOT ARGN)
    return()
  endif()
  file(GLOB sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
  list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE includes)
  string(JOIN "" text ${includes})
  file(CONFIGURE OUTPUT plugin.cc CONTENT "${text}")

  # Type information for a class needs that of its bases, which a compiler may not have. -O1 builds much faster,
  # and the time that a plugin takes is spent inside the compiler.
  add_compile_options(-fno-rtti $<$<CONFIG:Release>:-O1>)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

  foreach(id IN LISTS ARGN)
    # Nothing of the compiler is linked: it provides all that when it loads the plugin.
    add_library(plugin-${id} MODULE ${CMAKE_CURRENT_BINARY_DIR}/plugin.cc)
    target_include_directories(plugin-${id} SYSTEM PRIVATE ${${id}_HEADERS})
    target_compile_definitions(plugin-${id} PRIVATE CALLTAPE_TRIPLE="${${id}_TARGET}")
    target_link_libraries(plugin-${id} PRIVATE calltape_instrument)
    set_target_properties(plugin-${id} PROPERTIES
      PREFIX ""
      OUTPUT_NAME ${prefix}${${id}_MAJOR}
      LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${${id}_PARTS_DIR}>
      EXPORT_COMPILE_COMMANDS OFF)
    install(TARGETS plugin-${id} LIBRARY DESTINATION ${${id}_PARTS_DIR})
  endforeach()

  # Never built. It gives editors and clang-tidy one command for each source.
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(${prefix}_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${prefix}_sources SYSTEM PRIVATE ${${ARGV1}_HEADERS})
  target_compile_definitions(${prefix}_sources PRIVATE CALLTAPE_TRIPLE="${${ARGV1}_TARGET}")
endfunction()
