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

# Those that run a whole sidecar. See support/stage_doubles.c.
set(doubles clock_steady clock_wall random_fill getsockname channel_begin channel_send
  channel_backlog stream_start_tls stream_agreed_on_http2 origin_tls_new SSL_is_init_finished
  SSL_read_ex SSL_get_error SSL_write_ex SSL_shutdown filter_scrub_frames)
list(TRANSFORM doubles PREPEND LINKER:--wrap=)
foreach(target client_hello dns http1 http2)
  target_sources(fuzz-${target} PRIVATE support/stage_doubles.c)
  target_link_options(fuzz-${target} PRIVATE ${doubles})
endforeach()

# In `target`, each call of one of the other arguments goes to __wrap_NAME instead.
function(fuzz_replace target)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(fuzz-${target} PRIVATE ${ARGN})
endfunction()

set(props
  sidecar_process_start sidecar_process_send_gateway gateway_create gateway_add_rules
  identity_create provision_guest key_of_host key_free getpwuid
  lookups_new lookups_free lookup_start lookup_cancel getifaddrs freeifaddrs socket setsockopt connect)
fuzz_replace(sidecar ${props})
fuzz_replace(agent ${props} listener_catch_up)
fuzz_replace(api service_connect say_warnings)
