# A plugin works only in the major version of Clang whose headers it was built with.
set(llvm_major 19)

find_program(CALLTAPE_LLVM_CONFIG llvm-config-${llvm_major} DOC "llvm-config of the Clang to build a plugin for")
if(CALLTAPE_LLVM_CONFIG)
  execute_process(COMMAND ${CALLTAPE_LLVM_CONFIG} --version --prefix --includedir --has-rtti
                  OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "\n" ";" answers "${answers}")
  list(POP_FRONT answers llvm_version llvm_root llvm_include_dir llvm_has_rtti)
endif()
if(NOT llvm_version MATCHES "^${llvm_major}\\."
   OR NOT EXISTS "${llvm_include_dir}/llvm/Passes/PassPlugin.h"
   OR NOT EXISTS "${llvm_include_dir}/clang/Frontend/FrontendPluginRegistry.h"
   OR NOT EXISTS "${llvm_root}/bin/clang")
  message(STATUS "Skipping the Clang plugin: it needs clang-${llvm_major}, llvm-${llvm_major}-dev "
                 "and libclang-${llvm_major}-dev")
  unset(CALLTAPE_CLANG CACHE)
  unset(CALLTAPE_CLANGXX CACHE)
  return()
endif()
set(CALLTAPE_LLVM_ROOT ${llvm_root} CACHE INTERNAL "")
set(CALLTAPE_CLANG ${llvm_root}/bin/clang CACHE FILEPATH "The C compiler that the Clang plugin serves")
set(CALLTAPE_CLANGXX ${llvm_root}/bin/clang++ CACHE FILEPATH "The C++ compiler that the Clang plugin serves")

# No LLVM library is linked: the compiler that loads the plugin provides them.
add_library(calltape_llvm_pass MODULE
  call_spelling.cc
  constant_walk.cc
  front_end.cc
  function_model.cc
  indirect_calls.cc
  inline_only.cc
  insert_hooks.cc
  mark_functions.cc
  marks.cc
  plugin.cc
  signatures.cc
  source_facts.cc
  tail_calls.cc
  values.cc
  version_check.cc)
target_link_libraries(calltape_llvm_pass PRIVATE calltape_instrument)
target_include_directories(calltape_llvm_pass SYSTEM PRIVATE ${llvm_include_dir})
# The headers must be read as a release build of LLVM read them. -O1 builds much faster, and the time that
# the plugin takes is spent inside LLVM.
target_compile_definitions(calltape_llvm_pass PRIVATE NDEBUG)
target_compile_options(calltape_llvm_pass PRIVATE
  -fno-exceptions $<$<NOT:$<BOOL:${llvm_has_rtti}>>:-fno-rtti> $<$<CONFIG:Release>:-O1>)
# GCC follows CXXRecordDecl::bases() down a path that Clang never takes.
set_source_files_properties(signatures.cc PROPERTIES COMPILE_OPTIONS -Wno-nonnull)
set_target_properties(calltape_llvm_pass PROPERTIES
  OUTPUT_NAME calltape_llvm${llvm_major}
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CALLTAPE_BUILD_PARTS_DIR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS calltape_llvm_pass LIBRARY DESTINATION ${CALLTAPE_PARTS_DIR})
