file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_views STATIC ${sources})
target_link_libraries(calltape_views PUBLIC calltape_analysis calltape_stacks)
