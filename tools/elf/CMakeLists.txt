find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

add_library(calltape_elf STATIC elf_file.cc site_records.cc)
target_link_libraries(calltape_elf PUBLIC PkgConfig::libdw)
