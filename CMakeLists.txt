cmake_minimum_required(VERSION 3.20)
project(weir VERSION 0.1.0 LANGUAGES C)

option(WEIR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WEIR_FUZZ "Build the fuzz targets, with both sanitizers; needs clang" OFF)
option(WEIR_JITTER "Make processes late at random, for scripts/jitter" OFF)
option(WEIR_WERROR "Treat compiler warnings as errors" ON)
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/flags.cmake)
include(cmake/libraries.cmake)

# One library per folder of src. The arguments are what the folder may use.
function(weir_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/src/vmm/guest/(preload/)?[^/]*$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC weir_flags weir_checks ${ARGN})
  set(folders ${folders} ${name} PARENT_SCOPE)
endfunction()

weir_folder(base PkgConfig::event PkgConfig::yajl PkgConfig::crypto PkgConfig::seccomp PkgConfig::zlib)
weir_folder(policy base PkgConfig::expat PkgConfig::idn PkgConfig::psl PkgConfig::yaml)
weir_folder(trace base)
weir_folder(tap base policy trace PkgConfig::mnl)
target_link_libraries(tap PRIVATE late_nftables late_pcap)
weir_folder(proxy tap llhttp PkgConfig::ssl PkgConfig::nghttp2)
weir_folder(vmm base tap compressed_tar)
weir_folder(audit base policy trace)
weir_folder(supervisor proxy vmm audit PkgConfig::cares PkgConfig::zip)
weir_folder(cli supervisor)

add_executable(weir src/main.c)
# The dynamic loader searches libraries in this order, and these have most of the symbols.
target_link_options(weir PRIVATE LINKER:--push-state,--no-as-needed,-lcrypto,-lc,-lssl,--pop-state)
# Whole, so that a name which two files define is an error, and not the linker's silent choice.
target_link_libraries(weir -Wl,--whole-archive ${folders} -Wl,--no-whole-archive)

# The guest agent is static, so that it runs in any root, and weir carries it inside itself.
file(GLOB agent_sources CONFIGURE_DEPENDS src/vmm/guest/*.c)
foreach(module buffer clock error file memory view wire)
  list(APPEND agent_sources src/base/${module}.c)
endforeach()
add_executable(weir-agent ${agent_sources})
target_link_libraries(weir-agent weir_flags weir_fortify tar)
target_link_options(weir-agent PRIVATE -static-pie -s)
add_dependencies(vmm weir-agent)
set_source_files_properties(src/vmm/agent_image.c PROPERTIES
  COMPILE_DEFINITIONS AGENT_PATH="${PROJECT_BINARY_DIR}/weir-agent"
  OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/weir-agent)

# So it does the sources of the page that `weir log report` writes.
file(GLOB page_sources CONFIGURE_DEPENDS src/audit/report/page/*)
set_source_files_properties(src/audit/report/page.c PROPERTIES
  COMPILE_DEFINITIONS PAGE_FOLDER="${PROJECT_SOURCE_DIR}/src/audit/report/page"
  OBJECT_DEPENDS "${page_sources}")

include(cmake/gvisor.cmake)

if(NOT WEIR_SANITIZE AND NOT WEIR_FUZZ)
  add_subdirectory(packaging)
endif()

if(BUILD_TESTING)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
  add_library(scarcity MODULE tests/e2e/scarcity.c)
  add_library(jitter OBJECT tests/e2e/jitter.c)
  target_link_libraries(jitter PRIVATE weir_hardening)
  if(WEIR_JITTER)
    target_link_libraries(weir jitter)
    target_link_libraries(weir-agent jitter)
  endif()
endif()
