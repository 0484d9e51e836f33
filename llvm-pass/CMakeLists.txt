# The headers must be read as a release build of LLVM read them.
add_compile_definitions(NDEBUG)
# GCC follows CXXRecordDecl::bases() down a path that Clang never takes, and warns of a null pointer.
add_compile_options(-fno-exceptions -Wno-nonnull)
add_compile_options(-include ${CMAKE_CURRENT_SOURCE_DIR}/llvm.h)
add_plugins(calltape_llvm ${CALLTAPE_CLANGS})
