# Only ops/release uses the starter, and only a static one is of use.
if(CUBBY_LINKS_STATICALLY AND NOT CUBBY_SANITIZE)
  cubby_program(starter starter.c)
  target_link_libraries(starter cubby_common)
  target_link_options(starter PRIVATE -static)
  set_target_properties(starter PROPERTIES SKIP_BUILD_RPATH ON
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
