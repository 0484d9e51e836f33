file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_instrument STATIC ${sources})
set_target_properties(calltape_instrument PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
