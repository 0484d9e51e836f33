# Programs that the tests in test/lit/unwind/ run.
find_package(fmt REQUIRED)

add_executable(print-stacks print_stacks.cc)
target_link_libraries(print-stacks PRIVATE calltape_unwind fmt::fmt)

add_executable(check-walker check_walker.cc)
target_link_libraries(check-walker PRIVATE calltape_unwind fmt::fmt)
