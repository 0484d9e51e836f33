# What an installation has besides the programs, and the packages that `cpack` makes of it.

install(FILES completion/calltape.bash DESTINATION share/bash-completion/completions RENAME calltape)
install(FILES completion/calltape.zsh DESTINATION share/zsh/vendor-completions RENAME _calltape)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/calltape)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/calltape)
install(FILES ${PROJECT_SOURCE_DIR}/proto/calltape.proto DESTINATION share/doc/calltape/proto)

find_program(CALLTAPE_HELP2MAN help2man)
if(CALLTAPE_HELP2MAN)
  set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
  add_custom_command(OUTPUT ${pages}/calltape.1 VERBATIM
    COMMAND ${CMAKE_COMMAND} -DTOOL=$<TARGET_FILE:calltape> -DHELP2MAN=${CALLTAPE_HELP2MAN}
            -DVERSION=${PROJECT_VERSION} -DOUTPUT=${pages} -P ${CMAKE_CURRENT_SOURCE_DIR}/write-man-pages.cmake
    DEPENDS calltape write-man-pages.cmake calltape.h2m)
  add_custom_target(man-pages ALL DEPENDS ${pages}/calltape.1)
  install(DIRECTORY ${pages} DESTINATION share/man)
else()
  message(STATUS "No man pages: help2man is not installed")
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Function tracer for C and C++")
set(CPACK_PACKAGE_DESCRIPTION "A compiler plugin inserts hooks, a small runtime records every call, and one tool
turns the tapes into reports, call trees, stacks and timelines.")
set(CPACK_PACKAGE_VENDOR calltape)
set(CPACK_PACKAGE_CONTACT "calltape maintainers" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_ARCHIVE_FILE_NAME calltape-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_FILE_NAME ${CPACK_ARCHIVE_FILE_NAME})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# That must find the C library of each other target's runtime. A copy belongs to no package, so none is required.
foreach(triple ${CALLTAPE_RUNTIME_TRIPLES})
  execute_process(COMMAND ${${triple}_CC} -print-file-name=libc.so.6 OUTPUT_VARIABLE libc OUTPUT_STRIP_TRAILING_WHITESPACE)
  configure_file(${libc} ${triple}/libc.so.6 COPYONLY)
  list(APPEND CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_CURRENT_BINARY_DIR}/${triple})
endforeach()
# A plugin is of use only with its compiler, and nobody needs them all.
set(compilers ${CALLTAPE_HOST_GCCS} ${CALLTAPE_CLANGS})
list(JOIN compilers " | " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
