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
