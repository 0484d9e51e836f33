find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Pairing scalar fields into vectors lengthens the chains of loads and stores that the time per call comes from.
add_compile_options(-fno-tree-slp-vectorize)

add_subdirectory(tape)
add_subdirectory(calls)
add_subdirectory(analysis)
add_subdirectory(unwind)
add_subdirectory(stacks)
add_subdirectory(driver)
add_subdirectory(record)
add_subdirectory(live)
add_subdirectory(export)
add_subdirectory(page)
add_subdirectory(cli)
