include(CheckCCompilerFlag)
include(CheckCSourceCompiles)

# weir_hardening: for all that is compiled here, llhttp included.
add_library(weir_hardening INTERFACE)
# The code takes NULL + 0 for the end of an empty array.
target_compile_options(weir_hardening INTERFACE
  -fPIE -fstack-protector-strong -fstack-clash-protection -fno-delete-null-pointer-checks)
target_link_options(weir_hardening INTERFACE LINKER:-z,relro,-z,now,-z,noexecstack,-z,separate-code)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(weir_hardening INTERFACE -fcf-protection=full)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(weir_hardening INTERFACE -mbranch-protection=standard)
endif()

# weir_fortify: the C library's checks of sizes. They need optimisation, and blind AddressSanitizer.
add_library(weir_fortify INTERFACE)
set(CMAKE_REQUIRED_FLAGS "-O2 -Werror -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3")
check_c_source_compiles("#include <string.h>\nint main(void) { return 0; }" HAS_FORTIFY_3)
unset(CMAKE_REQUIRED_FLAGS)
target_compile_options(weir_fortify INTERFACE
  "$<$<NOT:$<CONFIG:Debug>>:SHELL:-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=$<IF:$<BOOL:${HAS_FORTIFY_3}>,3,2>>")

# weir_flags: warnings too, for all of weir's own code.
add_library(weir_flags INTERFACE)
target_link_libraries(weir_flags INTERFACE weir_hardening)
target_include_directories(weir_flags INTERFACE src)
target_compile_definitions(weir_flags INTERFACE _GNU_SOURCE WEIR_VERSION="${PROJECT_VERSION}")
target_compile_options(weir_flags INTERFACE
  -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings
  -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
  $<$<BOOL:${WEIR_WERROR}>:-Werror>
  -ffunction-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_options(weir_flags INTERFACE LINKER:--gc-sections,--as-needed)

# weir_checks: what the static guest agent cannot have.
add_library(weir_checks INTERFACE)
target_link_options(weir_checks INTERFACE -pie)
if(WEIR_FUZZ)
  target_compile_options(weir_checks INTERFACE -fsanitize=fuzzer-no-link)
endif()
if(WEIR_SANITIZE OR WEIR_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(weir_checks INTERFACE ${sanitizers} -O1 -fno-omit-frame-pointer)
  target_compile_definitions(weir_checks INTERFACE WEIR_SANITIZE)
  target_link_options(weir_checks INTERFACE ${sanitizers})
else()
  target_link_libraries(weir_checks INTERFACE weir_fortify)
  check_c_compiler_flag(-ftrivial-auto-var-init=zero HAS_ZEROED_LOCALS)
  target_compile_options(weir_checks INTERFACE
    $<$<BOOL:${HAS_ZEROED_LOCALS}>:-ftrivial-auto-var-init=zero>)
endif()
