find_package(zydis 4 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_unwind STATIC ${sources})
target_link_libraries(calltape_unwind
  PUBLIC absl::flat_hash_map calltape_elf
  PRIVATE absl::strings calltape_instrument fmt::fmt Zydis::Zydis)
