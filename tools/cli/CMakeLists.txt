file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(calltape ${sources})
set_target_properties(calltape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set_source_files_properties(command.cc PROPERTIES COMPILE_DEFINITIONS CALLTAPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(calltape PRIVATE
  -Wl,--as-needed,--start-group
  calltape_analysis calltape_calls calltape_driver calltape_elf calltape_export calltape_firmware calltape_live calltape_page
  calltape_proto calltape_record calltape_views calltape_tape calltape_unwind ${CALLTAPE_ARCHIVES}
  -Wl,--end-group
  CLI11::CLI11 fmt::fmt)
install(TARGETS calltape RUNTIME DESTINATION bin)
