# The CMake package and the pkg-config files. They find the tool relative to themselves, so they work from the
# build tree and from an installation that has been moved.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/calltape)
configure_file(calltape-config.cmake ${PROJECT_BINARY_DIR}/${package_dir}/calltape-config.cmake COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_dir}/calltape-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_dir}/ DESTINATION ${package_dir})

function(add_pkg_config_file name id)
  set(file ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc)
  add_custom_command(OUTPUT ${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DTOOL=$<TARGET_FILE:calltape> -DCOMPILER=${${id}_CC} -DVERSION=${PROJECT_VERSION}
            -DOUTPUT=${file} -P ${CMAKE_CURRENT_SOURCE_DIR}/write-pkg-config.cmake
    DEPENDS calltape plugin-${id} write-pkg-config.cmake)
  add_custom_target(${name}-pkg-config ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION lib/pkgconfig)
endfunction()

# The first compiler of each family also goes by the name without a version.
foreach(id IN LISTS CALLTAPE_HOST_GCCS CALLTAPE_CLANGS)
  add_pkg_config_file(calltape-${id} ${id})
  string(REGEX REPLACE "-[0-9]+$" "" family ${id})
  if(NOT TARGET calltape-${family}-pkg-config)
    add_pkg_config_file(calltape-${family} ${id})
  endif()
endforeach()
foreach(id IN LISTS CALLTAPE_GCCS)
  if("${${id}_TARGET}" IN_LIST CALLTAPE_RUNTIME_TRIPLES)
    add_pkg_config_file(calltape-${id} ${id})
  endif()
endforeach()
