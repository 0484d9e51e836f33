find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
find_package(zydis 4 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_unwind STATIC ${sources})
target_link_libraries(calltape_unwind
  PUBLIC absl::flat_hash_map
  PRIVATE absl::strings calltape_instrument fmt::fmt PkgConfig::libdw Zydis::Zydis)
