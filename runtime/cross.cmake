# The same runtime for each Linux target that has a cross compiler, in lib/calltape/TRIPLE/. Its target is
# runtime-TRIPLE, and CALLTAPE_RUNTIME_TRIPLES lists them.

# Compiling all sources as one is four times quicker. So names that are local to a file must still be unique.
get_target_property(core_sources calltape_runtime_core SOURCES)
get_target_property(port_sources calltape_runtime_port SOURCES)
list(REMOVE_ITEM port_sources port/linux/string_functions.cc)
set(lines ${core_sources} ${port_sources})
list(TRANSFORM lines REPLACE ".+" "#include \"runtime/\\0\"\n")
list(JOIN lines "" text)
set(whole_runtime ${CMAKE_CURRENT_BINARY_DIR}/whole_runtime.cc)
file(CONFIGURE OUTPUT ${whole_runtime} CONTENT "${text}")

# Unwinders must get through the runtime. ARM's own tables would make every program need libgcc_s.
set(flags_for_aarch64 -mbranch-protection=standard)
set(flags_for_arm -g1)
set(flags_for_hppa -fasynchronous-unwind-tables)
set(flags_for_sparc64 -fasynchronous-unwind-tables)

# Adds to `objects`.
function(cross_compile triple source)
  cmake_path(GET source STEM stem)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${triple}/${stem}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${${triple}_CXX} $<$<NOT:$<STREQUAL:${stem},hooks>>:-std=c++20> -fPIC
            -Wall -Wextra -Wno-psabi $<$<BOOL:${CALLTAPE_WERROR}>:-Werror> ${runtime_flags} ${ARGN}
            ${flags_for_${processor}} ${flags_for_${triple}}
            -I${PROJECT_SOURCE_DIR} -idirafter ${XXHASH_INCLUDE_DIR}
            -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building ${stem}.o for ${triple}"
    COMMAND_EXPAND_LISTS)
  set(objects ${objects} ${object} PARENT_SCOPE)
endfunction()

# Sets `libraries`.
function(add_runtime triple folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${triple})
  configure_file(module/module.ld ${folder}/libcalltape_module.a COPYONLY)
  foreach(tool ar ld objcopy)
    execute_process(COMMAND ${${triple}_CC} -print-prog-name=${tool} OUTPUT_VARIABLE ${tool}
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endforeach()

  string(REGEX MATCH "^[^-]+" processor ${triple})
  find_hooks(hooks ${processor})
  set(objects "")
  cross_compile(${triple} ${CMAKE_CURRENT_SOURCE_DIR}/module/module.cc)
  cross_compile(${triple} ${hooks})
  add_custom_command(
    OUTPUT ${folder}/libcalltape_hooks.a
    COMMAND ${CMAKE_COMMAND} -E rm -f ${folder}/libcalltape_hooks.a
    COMMAND ${ar} rcs ${folder}/libcalltape_hooks.a ${objects}
    COMMAND ${objcopy} ${mark_code} ${folder}/libcalltape_hooks.a
    DEPENDS ${objects})

  set(objects "")
  cross_compile(${triple} ${whole_runtime} -Wno-subobject-linkage)
  cross_compile(${triple} ${CMAKE_CURRENT_SOURCE_DIR}/port/linux/string_functions.cc -ffreestanding)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${triple}/calltape_runtime.o)
  add_custom_command(
    OUTPUT ${folder}/libcalltape_runtime.a ${folder}/libcalltape_runtime.so
    COMMAND ${ld} -r --force-group-allocation -T ${script} ${objects} -o ${object}
    COMMAND ${objcopy} ${weaken_unique} ${object}
    COMMAND ${objcopy} ${keep_global} ${object}
    COMMAND ${ar} rcs ${folder}/libcalltape_runtime.a ${object}
    COMMAND ${${triple}_CC} -shared ${shared_flags} -Wl,-soname,libcalltape_runtime.so ${object}
            -o ${folder}/libcalltape_runtime.so
    DEPENDS ${objects} ${script}
    VERBATIM)

  set(libraries libcalltape_hooks.a libcalltape_runtime.a libcalltape_runtime.so)
  list(TRANSFORM libraries PREPEND ${folder}/)
  add_custom_target(runtime-${triple} ALL DEPENDS ${libraries})
  set(libraries ${libraries} ${folder}/libcalltape_module.a PARENT_SCOPE)
endfunction()

# A compiler that merely lies on the PATH must not break the build.
function(find_obstacle result triple)
  set(${result} "")
  execute_process(COMMAND ${${triple}_CC} -E -dM -D_GNU_SOURCE -include dlfcn.h -xc /dev/null
                  OUTPUT_VARIABLE macros ERROR_QUIET)
  if(NOT ${triple}_CXX)
    set(${result} "it has no C++ compiler (Debian: g++-${triple})")
  elseif(NOT macros MATCHES DLFO_STRUCT_HAS_EH_DBASE)
    set(${result} "its C library is not glibc 2.35 or later")
  endif()
  return(PROPAGATE ${result})
endfunction()

set(CALLTAPE_RUNTIME_TRIPLES ${CALLTAPE_CROSS_TARGETS})
list(FILTER CALLTAPE_RUNTIME_TRIPLES INCLUDE REGEX linux)
foreach(triple ${CALLTAPE_RUNTIME_TRIPLES})
  find_obstacle(obstacle ${triple})
  if(obstacle)
    message(STATUS "No runtime for ${triple}: ${obstacle}")
    list(REMOVE_ITEM CALLTAPE_RUNTIME_TRIPLES ${triple})
  else()
    add_runtime(${triple} ${CALLTAPE_BUILD_PARTS_DIR}/${triple})
    install(FILES ${libraries} DESTINATION ${CALLTAPE_PARTS_DIR}/${triple})
  endif()
endforeach()
set(CALLTAPE_RUNTIME_TRIPLES ${CALLTAPE_RUNTIME_TRIPLES} PARENT_SCOPE)

# For the tests: this machine's runtime, made to trap a misaligned access as some processors do.
if(CALLTAPE_TESTS)
  set(name ${CMAKE_SYSTEM_PROCESSOR}-sanitized)
  set(${name}_CC ${CMAKE_C_COMPILER})
  set(${name}_CXX ${CMAKE_CXX_COMPILER})
  set(flags_for_${name} -fsanitize=alignment -fsanitize-undefined-trap-on-error)
  add_runtime(${name} ${PROJECT_BINARY_DIR}/sanitized/${CALLTAPE_PARTS_DIR})
endif()
