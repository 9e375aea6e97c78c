# A target is NAME.c with a folder seeds/NAME. What several of them share is in support.
file(GLOB targets LIST_DIRECTORIES true CONFIGURE_DEPENDS
  RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds seeds/*)
file(GLOB support CONFIGURE_DEPENDS support/*.c)

# Other builds list them too, for clang-tidy, but make none.
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL ${support})
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC cli)
add_custom_target(fuzzers)
foreach(target ${targets})
  add_executable(fuzz-${target} EXCLUDE_FROM_ALL ${target}.c)
  target_link_libraries(fuzz-${target} fuzz_support)
  target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${target})
endforeach()
