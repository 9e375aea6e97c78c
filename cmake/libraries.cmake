find_package(PkgConfig REQUIRED)

function(weir_library name package)
  pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
endfunction()

weir_library(cares libcares)
weir_library(crypto libcrypto>=3)
weir_library(event libevent_core>=2.1)
weir_library(expat expat)
weir_library(idn libidn2)
weir_library(mnl libmnl)
weir_library(nghttp2 libnghttp2)
weir_library(psl libpsl)
weir_library(seccomp libseccomp)
weir_library(ssl libssl>=3)
weir_library(yajl yajl)
weir_library(yaml yaml-0.1)
weir_library(zip libzip)
weir_library(zlib zlib)

# For base/library.h: the headers and the macro SONAME_name, and nothing to link.
function(weir_late_library name package)
  pkg_check_modules(${name} REQUIRED QUIET ${package})
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${name}_LINK_LIBRARIES}
    OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" line "${headers}")
  string(TOUPPER SONAME_${name} macro)
  add_library(late_${name} INTERFACE)
  target_include_directories(late_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  target_compile_definitions(late_${name} INTERFACE ${macro}="${CMAKE_MATCH_1}")
  set(late_libraries ${late_libraries} ${${name}_LINK_LIBRARIES} PARENT_SCOPE)
endfunction()

# Between them they bring a dozen more.
weir_late_library(nftables libnftables)
weir_late_library(pcap libpcap)

# Debian 12 has no libllhttp, but its node-llhttp package holds the C sources.
pkg_check_modules(libllhttp QUIET IMPORTED_TARGET libllhttp>=9)
if(libllhttp_FOUND)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE PkgConfig::libllhttp)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(llhttp STATIC
    ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c ${LLHTTP_SOURCES}/llhttp.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
  target_link_libraries(llhttp PRIVATE weir_hardening weir_checks)
endif()

# The shared libarchive needs a dozen other libraries, which every process would load. Of the static
# one, --gc-sections keeps only the formats that are asked for by name. `tar` cannot decompress.
find_library(LIBARCHIVE libarchive.a REQUIRED)
add_library(tar INTERFACE)
target_link_libraries(tar INTERFACE ${LIBARCHIVE})
weir_library(lzma liblzma)
weir_library(zstd libzstd)
add_library(compressed_tar STATIC IMPORTED GLOBAL)
set_target_properties(compressed_tar PROPERTIES IMPORTED_LOCATION ${LIBARCHIVE})
# No code of bz2 is used, but ld wants it named, since it finds it behind libzip.
target_link_libraries(compressed_tar INTERFACE PkgConfig::lzma PkgConfig::zlib PkgConfig::zstd bz2)
