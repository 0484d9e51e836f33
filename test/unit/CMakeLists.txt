find_package(GTest REQUIRED)

# Optimising the tests themselves takes far longer than running them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

# Builds the *_test.cc files of one folder into one test program.
function(calltape_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
    add_test(NAME unit.${folder} COMMAND ${folder}_test)
  endif()
endfunction()

calltape_unit_tests(instrument calltape_instrument)
calltape_unit_tests(runtime calltape_module)
calltape_unit_tests(calls calltape_export calltape_calls calltape_instrument calltape_runtime_core)
calltape_unit_tests(analysis calltape_analysis calltape_stacks)
calltape_unit_tests(driver calltape_driver)
calltape_unit_tests(record calltape_record)
calltape_unit_tests(export calltape_export)
calltape_unit_tests(page calltape_page)

# The firmware runtime, on a port that the test defines.
calltape_unit_tests(firmware calltape_firmware calltape_calls)
foreach(source defaults notes recorder send)
  target_sources(firmware_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/port/baremetal/${source}.c)
endforeach()
target_compile_options(firmware_test PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-O2;-fsanitize=alignment,bounds,shift;-fno-sanitize-recover=all>")
target_link_options(firmware_test PRIVATE -fsanitize=alignment)
