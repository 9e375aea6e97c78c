# weir_flags: warnings and hardening, for all of weir's own code.
add_library(weir_flags INTERFACE)
target_include_directories(weir_flags INTERFACE src)
target_compile_definitions(weir_flags INTERFACE _GNU_SOURCE WEIR_VERSION="${PROJECT_VERSION}")
target_compile_options(weir_flags INTERFACE
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings
  -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
  $<$<BOOL:${WEIR_WERROR}>:-Werror>
  -fPIE -fstack-protector-strong -fstack-clash-protection
  -ffunction-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_options(weir_flags INTERFACE LINKER:-z,relro,-z,now,--gc-sections,--as-needed)

# weir_checks: checks at run time, which the static guest agent cannot have.
add_library(weir_checks INTERFACE)
target_link_options(weir_checks INTERFACE -pie)
if(WEIR_FUZZ)
  target_compile_options(weir_checks INTERFACE -fsanitize=fuzzer-no-link -fno-delete-null-pointer-checks)
endif()
if(WEIR_SANITIZE OR WEIR_FUZZ)

  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(weir_checks INTERFACE ${sanitizers} -O1 -fno-omit-frame-pointer)
  target_compile_definitions(weir_checks INTERFACE WEIR_SANITIZE)
  target_link_options(weir_checks INTERFACE ${sanitizers})
else()
  target_compile_definitions(weir_checks INTERFACE $<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
endif()
