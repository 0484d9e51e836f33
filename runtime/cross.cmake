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
            ${flags_for_${processor}} -I${PROJECT_SOURCE_DIR} -idirafter ${XXHASH_INCLUDE_DIR}
            -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building ${stem}.o for ${triple}"
    COMMAND_EXPAND_LISTS)
  set(objects ${objects} ${object} PARENT_SCOPE)
endfunction()

function(add_cross_runtime triple)
  set(folder ${CALLTAPE_BUILD_PARTS_DIR}/${triple})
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
    DEPENDS ${objects})

  set(objects "")
  cross_compile(${triple} ${whole_runtime} -Wno-subobject-linkage)
  cross_compile(${triple} ${CMAKE_CURRENT_SOURCE_DIR}/port/linux/string_functions.cc -ffreestanding)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${triple}/calltape_runtime.o)
  add_custom_command(
    OUTPUT ${folder}/libcalltape_runtime.a ${folder}/libcalltape_runtime.so
    COMMAND ${ld} -r --force-group-allocation -T ${script} ${objects} -o ${object}
    COMMAND ${objcopy} ${keep_global} ${object}
    COMMAND ${ar} rcs ${folder}/libcalltape_runtime.a ${object}
    COMMAND ${${triple}_CC} -shared ${shared_flags} -Wl,-soname,libcalltape_runtime.so ${object}
            -o ${folder}/libcalltape_runtime.so
    DEPENDS ${objects} ${script})

  set(libraries libcalltape_hooks.a libcalltape_runtime.a libcalltape_runtime.so)
  list(TRANSFORM libraries PREPEND ${folder}/)
  add_custom_target(runtime-${triple} ALL DEPENDS ${libraries})
  install(FILES ${libraries} ${folder}/libcalltape_module.a DESTINATION ${CALLTAPE_PARTS_DIR}/${triple})
endfunction()

set(CALLTAPE_RUNTIME_TRIPLES "")
foreach(triple IN LISTS CALLTAPE_CROSS_TARGETS)
  if(triple MATCHES "linux" AND ${triple}_CXX)
    add_cross_runtime(${triple})
    list(APPEND CALLTAPE_RUNTIME_TRIPLES ${triple})
  elseif(triple MATCHES "linux")
    message(STATUS "No runtime for ${triple}: it has no C++ compiler (Debian: g++-${triple})")
  endif()
endforeach()
set(CALLTAPE_RUNTIME_TRIPLES ${CALLTAPE_RUNTIME_TRIPLES} PARENT_SCOPE)
