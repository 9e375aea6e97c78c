# The Debian package, which scripts/package builds with CPack.

# Sets `result` to `format`, filled in by dpkg-query for the package that holds `file`.
function(describe_owner result file format)
  get_filename_component(file ${file} REALPATH)
  execute_process(COMMAND ${DPKG_QUERY} --search ${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^ ]*[^: ]" owner "${owner}")
  set(${result} "" PARENT_SCOPE)
  if(owner)
    execute_process(COMMAND ${DPKG_QUERY} --show --showformat=${format} ${owner}
      OUTPUT_VARIABLE description)
    set(${result} "${description}" PARENT_SCOPE)
  endif()
endfunction()

# dpkg-shlibdeps cannot see what is loaded with dlopen.
set(depends ca-certificates)
foreach(library ${late_libraries})
  describe_owner(package ${library} [[${Package}]])
  list(APPEND depends ${package})
endforeach()

# Nor what is linked statically. The C library is in the guest agent.
find_library(LIBC libc.a)
set(static_parts ${LIBARCHIVE} ${LIBC})
if(LLHTTP_SOURCES)
  list(APPEND static_parts ${LLHTTP_SOURCES}/llhttp.c)
endif()
file(READ debian/copyright copyright)
foreach(part ${static_parts})
  describe_owner(package ${part} [[${Package}]])
  describe_owner(source ${part} [[${source:Package} (= ${source:Version})]])
  list(APPEND built_using ${source})
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(READ /usr/share/doc/${package}/copyright terms)
    string(APPEND copyright "\n======== ${package}, from ${source}\n\n${terms}")
  endif()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${copyright}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION share/doc/weir)

set(WEIR_MAINTAINER weir CACHE STRING "Who answers for the package: NAME <ADDRESS>")
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON) # so that the units learn the real prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT ${WEIR_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox for AI agents whose only way out is a policy proxy")
set(CPACK_PACKAGE_DESCRIPTION [[
weir runs commands in a microVM, under gVisor or in namespaces. It allows the
package registries and hosts that a policy lists, refuses metadata addresses
and internal ranges, adds credentials that the sandbox never sees, and writes
every command and request to a signed log.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "qemu-system-x86, squashfs-tools, binutils, lz4")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "runsc, bash-completion")
# CPack has no variable for Built-Using, so that follows another field.
list(JOIN built_using ", " built_using)
set(CPACK_DEBIAN_PACKAGE_PRIORITY "optional\nBuilt-Using: ${built_using}")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/postinst debian/prerm debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
