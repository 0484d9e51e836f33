find_package(ZLIB REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_export STATIC ${sources})
target_link_libraries(calltape_export PUBLIC calltape_analysis PRIVATE absl::strings calltape_record ZLIB::ZLIB)
