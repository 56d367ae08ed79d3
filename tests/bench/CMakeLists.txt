# Built on request: cmake --build build --target server_bench
file(GLOB server_support ${CMAKE_CURRENT_SOURCE_DIR}/../unit/server/support*.c)
foreach(name fleet_bench revocation server_bench)
  add_executable(${name} ${name}.c ${server_support})
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name} PRIVATE ../unit/server)
  target_compile_definitions(${name} PRIVATE BIN_DIR="${PROJECT_BINARY_DIR}/bin")
  target_link_libraries(${name} cubby_server ${CMOCKA_LINK_LIBRARIES})
  add_dependencies(${name} cubbyd)
endforeach()

add_executable(store_scale store_scale.c)
set_target_properties(store_scale PROPERTIES EXCLUDE_FROM_ALL ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(store_scale cubby_storage)

add_executable(delay delay.c) # The tests of slow remotes use it too.
set_target_properties(delay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(delay cubby_common)

# The clients of rows/server, which builds this.
pkg_check_modules(NGHTTP2 QUIET libnghttp2)
if(NGHTTP2_FOUND)
  add_executable(load load.c crowd.c)
  set_target_properties(load PROPERTIES EXCLUDE_FROM_ALL ON
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(load PRIVATE ${NGHTTP2_INCLUDE_DIRS})
  target_link_libraries(load cubby_proto ${NGHTTP2_LINK_LIBRARIES})
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(benchmarks DEPENDS ${programs})
