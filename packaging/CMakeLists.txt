# What `cmake --install` puts where. weir looks for ../lib/weir, so the folders' names are fixed.

file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.c)
add_executable(weir-generator ${generator_sources})
target_link_libraries(weir-generator cli)
string(TIMESTAMP today %Y-%m-%d UTC) # or that of $SOURCE_DATE_EPOCH
set_source_files_properties(generator/roff.c PROPERTIES COMPILE_DEFINITIONS PAGE_DATE="${today}")

file(GLOB templates CONFIGURE_DEPENDS completions/*)
set(share ${CMAKE_CURRENT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/weir.1.gz
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND weir-generator ${CMAKE_CURRENT_SOURCE_DIR}/completions ${share}
  DEPENDS weir-generator ${templates}
  COMMENT "Generating manual pages and completions")
add_custom_target(installable ALL DEPENDS weir ${share}/man/man1/weir.1.gz)

install(TARGETS weir DESTINATION bin)
install(PROGRAMS ../scripts/fetch-kernel systemd/delegate DESTINATION lib/weir)
install(SCRIPT systemd/install.cmake)
install(DIRECTORY ${share}/man ${share}/bash-completion ${share}/fish DESTINATION share)
# Debian's zsh looks in a folder of another name under /usr.
install(CODE "set(completion ${share}/zsh/site-functions/_weir)")
install(CODE [[
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  file(INSTALL ${completion} DESTINATION ${CMAKE_INSTALL_PREFIX}/share/zsh/${folder})
]])
install(FILES ../README.md DESTINATION share/doc/weir)
install(DIRECTORY ../docs ../examples ../grafana DESTINATION share/doc/weir)
install(FILES ../sdk/openapi.yaml DESTINATION share/doc/weir/sdk)

find_program(DPKG_QUERY dpkg-query)
if(DPKG_QUERY)
  include(debian/package.cmake)
endif()
