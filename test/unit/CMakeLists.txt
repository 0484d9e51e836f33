find_package(GTest REQUIRED)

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
calltape_unit_tests(calls calltape_calls calltape_runtime_core)
calltape_unit_tests(analysis calltape_analysis)
calltape_unit_tests(driver calltape_driver)
