find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The runtime runs inside other people's programs, at any moment. So it is built one way, whatever the flags of
# this build: optimised, without LTO, sanitizers or the C++ library, and with no lazy binding.
set(CMAKE_CXX_FLAGS "")
set(CMAKE_ASM_FLAGS "")
set(CMAKE_SHARED_LINKER_FLAGS "")
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
endif()
set(runtime_flags -O2 -DNDEBUG -U_FORTIFY_SOURCE -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt
                  -fno-stack-protector -fno-stack-clash-protection -fvisibility=hidden -ftls-model=initial-exec)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${runtime_flags}>")

# A processor's hooks: its own, in assembly, or else the portable ones.
function(find_hooks result processor)
  file(GLOB assembly CONFIGURE_DEPENDS arch/${processor}/hooks.S)
  list(APPEND assembly ${CMAKE_CURRENT_SOURCE_DIR}/module/portable_hooks.cc)
  list(POP_FRONT assembly ${result})
  return(PROPAGATE ${result})
endfunction()

# Like the runtime's code, that of the hooks gets a section by which samples and stacks know it without symbols.
set(mark_code --rename-section .text=calltape_code --rename-section .text.unlikely=calltape_code)

find_hooks(hooks ${CMAKE_SYSTEM_PROCESSOR})
add_library(calltape_hooks STATIC module/module.cc ${hooks})
add_custom_command(TARGET calltape_hooks POST_BUILD COMMAND ${CMAKE_OBJCOPY} ${mark_code} $<TARGET_FILE:calltape_hooks>)
# Only so that linters and editors have a command for it.
add_library(calltape_portable_hooks OBJECT EXCLUDE_FROM_ALL module/portable_hooks.cc)
set(module_script ${CALLTAPE_BUILD_PARTS_DIR}/libcalltape_module.a)
configure_file(module/module.ld ${module_script} COPYONLY)
add_library(calltape_module INTERFACE)
target_link_libraries(calltape_module INTERFACE calltape_hooks ${module_script})

# Also used by the recorder and the tests.
add_library(calltape_runtime_core OBJECT
  core/packet_writer.cc
  port/linux/elf_symbols.cc
  port/linux/live_process.cc
  port/linux/stack_saver.cc
  port/linux/switch_rules.cc
  port/linux/system.cc)
target_include_directories(calltape_runtime_core SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})

add_library(calltape_runtime_port OBJECT
  port/linux/crash.cc
  port/linux/entry.cc
  port/linux/flight_rings.cc
  port/linux/flight_tape.cc
  port/linux/modules.cc
  port/linux/own_stacks.cc
  port/linux/payloads.cc
  port/linux/process.cc
  port/linux/recorder_link.cc
  port/linux/string_functions.cc
  port/linux/switches.cc
  port/linux/targets.cc
  port/linux/threads.cc)
target_link_libraries(calltape_runtime_port PRIVATE calltape_runtime_core)
set_source_files_properties(port/linux/string_functions.cc PROPERTIES COMPILE_OPTIONS -ffreestanding)

# One object in which all symbols but three are local. Otherwise the linker could replace one of the runtime's
# inline functions with the program's traced copy.
set(keep_global -G __calltape_runtime -G __calltape_targets -G __calltape_thread)
# That passes over GCC's "unique" variables, unless an earlier run has made them weak.
set(weaken_unique --wildcard --weaken-symbol=_Z*)
set(object ${CMAKE_CURRENT_BINARY_DIR}/calltape_runtime.o)
set(parts $<TARGET_OBJECTS:calltape_runtime_core> $<TARGET_OBJECTS:calltape_runtime_port>)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/port/linux/runtime.ld)
find_program(CALLTAPE_GNU_LD ld.bfd REQUIRED)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CALLTAPE_GNU_LD} -r --force-group-allocation -T ${script} ${parts} -o ${object}
  COMMAND ${CMAKE_OBJCOPY} ${weaken_unique} ${object}
  COMMAND ${CMAKE_OBJCOPY} ${keep_global} ${object}
  DEPENDS calltape_runtime_core calltape_runtime_port ${parts} ${script}
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(calltape_runtime_static STATIC ${object})
add_library(calltape_runtime_shared SHARED ${object})
add_dependencies(calltape_runtime_shared calltape_runtime_static)
set_target_properties(calltape_runtime_static calltape_runtime_shared PROPERTIES
  OUTPUT_NAME calltape_runtime LINKER_LANGUAGE C)
set(shared_flags -Wl,-z,nodelete,-z,now,-z,defs)
target_link_options(calltape_runtime_shared PRIVATE ${shared_flags})

include(cross.cmake)

file(GLOB headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS include/calltape/*.h)
foreach(header ${headers})
  configure_file(${header} ${PROJECT_BINARY_DIR}/${header} COPYONLY)
endforeach()

install(DIRECTORY include/ DESTINATION include)
install(FILES ${module_script} DESTINATION ${CALLTAPE_PARTS_DIR})
install(TARGETS calltape_hooks calltape_runtime_static calltape_runtime_shared DESTINATION ${CALLTAPE_PARTS_DIR})
