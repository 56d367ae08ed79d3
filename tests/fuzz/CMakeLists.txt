# add_fuzzer(LAYER WRAP FUNCTION... TARGETS NAME...) builds fuzz_LAYER from LAYER/*.c, where
# __wrap_FUNCTION stands in for each function. Without libFuzzer, a test replays inputs/NAME.
function(add_fuzzer layer)
  cmake_parse_arguments(PARSE_ARGV 1 FUZZ "" "" "WRAP;TARGETS")
  set(program fuzz_${layer})
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.c)
  cubby_program(${program} fuzz.c ${sources})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${program} cubby_${layer})
  foreach(function open64 opendir ${FUZZ_WRAP})
    target_link_options(${program} PRIVATE -Wl,--wrap=${function})
  endforeach()
  if(CUBBY_FUZZ)
    # Where a kernel randomises addresses widely, older sanitizers collide with a movable program.
    target_link_options(${program} PRIVATE -fsanitize=fuzzer -no-pie)
    return()
  endif()
  target_sources(${program} PRIVATE replay.c)
  foreach(name ${FUZZ_TARGETS})
    add_test(NAME fuzz/${name} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
    set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz TIMEOUT 120
                         ENVIRONMENT FUZZ_TARGET=${name})
  endforeach()
endfunction()

add_fuzzer(client WRAP daemon_connect daemon_get run_command
           TARGETS config entry plan response text)
add_fuzzer(server WRAP namespace_fetch namespace_read_message
           TARGETS blob bucket diff frame json ledger oidc pack resource tree)
