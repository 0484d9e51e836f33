# The CMake package and the pkg-config files. They find the tool relative to themselves, so they work from the
# build tree and from an installation that has been moved.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/calltape)
configure_file(calltape-config.cmake ${PROJECT_BINARY_DIR}/${package_dir}/calltape-config.cmake COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_dir}/calltape-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_dir}/ DESTINATION ${package_dir})

function(add_pkg_config_file name compiler plugin_dir)
  if(NOT compiler)
    return()
  endif()
  set(file ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc)
  get_directory_property(plugin_targets DIRECTORY ${PROJECT_SOURCE_DIR}/${plugin_dir} BUILDSYSTEM_TARGETS)
  add_custom_command(OUTPUT ${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DTOOL=$<TARGET_FILE:calltape> -DCOMPILER=${compiler} -DVERSION=${PROJECT_VERSION}
            -DOUTPUT=${file} -P ${CMAKE_CURRENT_SOURCE_DIR}/write-pkg-config.cmake
    DEPENDS calltape ${plugin_targets} write-pkg-config.cmake)
  add_custom_target(${name}-pkg-config ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION lib/pkgconfig)
endfunction()

add_pkg_config_file(calltape-gcc "${CALLTAPE_GCC}" gcc-plugin)
add_pkg_config_file(calltape-clang "${CALLTAPE_CLANG}" llvm-pass)
