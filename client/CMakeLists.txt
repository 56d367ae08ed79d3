cubby_layers(cubby_client client
             FOLDERS base observe daemon plan drivers keys cache remote run explain commands
             LIBRARIES cubby_common cubby_messages)
if(CUBBY_SANITIZE)
  target_compile_definitions(cubby_client_commands PRIVATE CUBBY_SANITIZED=1)
else()
  target_compile_definitions(cubby_client_commands PRIVATE CUBBY_SANITIZED=0)
endif()

# The library that compilers preload is embedded. It takes none of this folder's options: a
# sanitizer's runtime would not be in the compiler.
add_library(cubby_hook MODULE observe/hook/library.c)
set_target_properties(cubby_hook PROPERTIES COMPILE_OPTIONS "${CUBBY_WARNINGS}" LINK_OPTIONS "-nostdlib;-s"
                      PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Otherwise its atomic operations are calls into libgcc, which it is not linked with.
  target_compile_options(cubby_hook PRIVATE -mno-outline-atomics)
endif()
set(hook ${CMAKE_CURRENT_BINARY_DIR}/cubby_hook${CMAKE_SHARED_MODULE_SUFFIX})
add_dependencies(cubby_client_observe cubby_hook)
set_source_files_properties(observe/hooked.c PROPERTIES OBJECT_DEPENDS ${hook}
                            COMPILE_DEFINITIONS HOOK_LIBRARY="${hook}")

cubby_program(cubby main.c)
target_link_libraries(cubby cubby_client)

# A static `cubby` starts faster, and runs as the launcher on any worker.
if(NOT CUBBY_SANITIZE)
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static)
  set(CMAKE_REQUIRED_LIBRARIES crypto xxhash inih jansson protobuf-c)
  check_c_source_compiles("int main(void) { return 0; }" CUBBY_LINKS_STATICALLY)
  if(CUBBY_LINKS_STATICALLY)
    target_link_options(cubby PRIVATE -static)
    set_target_properties(cubby PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH_USE_LINK_PATH OFF)
  else()
    message(STATUS "Static libraries are missing: cubby is linked dynamically")
  endif()
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # The shared one would load whichever libstdc++ a build has chosen.
  target_link_options(cubby PRIVATE -static-libubsan)
endif()

add_subdirectory(ctl)
