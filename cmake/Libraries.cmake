# The libraries that Cubby links, by their pkg-config names. All are checked before anything is
# compiled, so that one message names every missing or outdated one. ops/packages.bash installs them.

find_package(PkgConfig REQUIRED)
# pkgconf 1.8 takes minutes to walk all of Abseil below a current gRPC. Direct requirements suffice.
set(ENV{PKG_CONFIG_MAXIMUM_TRAVERSE_DEPTH} 3)

set(lacking "")

# cubby_find(PACKAGE OLDEST_VERSION DEBIAN_PACKAGE) sets the PKG_PACKAGE_* variables.
function(cubby_find package oldest debian)
  set(wanted "${package} >= ${oldest}")
  if(oldest STREQUAL "any")
    set(wanted ${package})
  endif()
  string(REPLACE " " "" module ${wanted})
  pkg_check_modules(PKG_${package} QUIET ${module})
  if(PKG_${package}_FOUND)
    return()
  endif()
  execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${package}
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT found)
    set(found "none")
  endif()
  string(APPEND lacking "  ${wanted} (found ${found}; Debian's is ${debian})\n")
  set(lacking "${lacking}" PARENT_SCOPE)
endfunction()

# The versions are Debian 11's, the oldest that Cubby is tested with.
cubby_find(cjose 0.6.1 libcjose-dev)
cubby_find(expat 2.2 libexpat1-dev)
cubby_find(grpc 10 libgrpc-dev) # The C core has its own numbers: this is gRPC 1.30.
cubby_find(inih any libinih-dev) # Debian 11's does not state its version.
cubby_find(jansson 2.13 libjansson-dev)
cubby_find(libcrypto 1.1.1 libssl-dev)
cubby_find(libcurl 7.74 libcurl4-openssl-dev)
cubby_find(libelf 0.183 libelf-dev)
cubby_find(liblz4 1.9 liblz4-dev)
cubby_find(libmicrohttpd 0.9.72 libmicrohttpd-dev)
cubby_find(libprotobuf-c 1.3.3 libprotobuf-c-dev)
cubby_find(libxxhash 0.8.0 libxxhash-dev)
cubby_find(libzstd 1.4.8 libzstd-dev)
cubby_find(lmdb 0.9.24 liblmdb-dev)
cubby_find(zlib 1.2.11 zlib1g-dev)

if(lacking)
  message(FATAL_ERROR "Cubby needs these libraries:\n${lacking}"
          "On Debian or Ubuntu, ops/build installs them. To take one from another place, set "
          "PKG_CONFIG_PATH. A release archive needs none of them: see docs/install.md.")
endif()

# See proto/rpc/before_1_45.h. Only the declaration matters, so nothing is linked.
function(cubby_check_grpc)
  include(CheckSymbolExists)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(CMAKE_REQUIRED_INCLUDES ${PKG_grpc_INCLUDE_DIRS})
  check_symbol_exists(grpc_insecure_channel_create grpc/grpc.h CUBBY_GRPC_BEFORE_1_45)
endfunction()
cubby_check_grpc()
if(CUBBY_GRPC_BEFORE_1_45)
  add_compile_definitions(CUBBY_GRPC_BEFORE_1_45)
  message(WARNING "With a gRPC this old, a flood of idle connections can make a team's server stop "
          "answering. Run a server that faces a network from an archive made on Debian 12 or later.")
endif()

# cubby_use(TARGET PACKAGE...) links packages by name rather than by file, which leaves the choice
# between the static and the shared library to the program.
function(cubby_use target)
  foreach(package ${ARGN})
    if(NOT PKG_${package}_FOUND)
      message(FATAL_ERROR "${target}: cmake/Libraries.cmake has no row for ${package}")
    endif()
    target_include_directories(${target} SYSTEM PUBLIC ${PKG_${package}_INCLUDE_DIRS})
    target_link_directories(${target} PUBLIC ${PKG_${package}_LIBRARY_DIRS})
    target_link_libraries(${target} PUBLIC ${PKG_${package}_LIBRARIES})
  endforeach()
endfunction()
