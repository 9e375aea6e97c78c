# The library that gVisor's guests preload. It names no C library, so that it loads beside any.
add_library(weir-preload MODULE src/vmm/guest/preload/gvisor.c)
target_link_libraries(weir-preload weir_flags)
target_link_options(weir-preload PRIVATE -nostdlib -s)
add_dependencies(vmm weir-preload)
set_source_files_properties(src/vmm/gvisor/bundle.c PROPERTIES
  COMPILE_DEFINITIONS PRELOAD_PATH="${PROJECT_BINARY_DIR}/libweir-preload.so"
  OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/libweir-preload.so)
