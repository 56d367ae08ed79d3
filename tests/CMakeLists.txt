pkg_check_modules(CMOCKA cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka was not found: the tests are not built")
  return()
endif()

# Every unit/LAYER/*_test.c is a cmocka program, linked against that layer's library.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(layer ${folder} NAME)
  file(GLOB support CONFIGURE_DEPENDS ${folder}/support*.c)
  add_executable(${layer}_${name} ${source} ${support})
  set_target_properties(${layer}_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(${layer}_${name} PRIVATE BIN_DIR="${PROJECT_BINARY_DIR}/bin"
                             SAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/stores")
  target_link_libraries(${layer}_${name} cubby_${layer} ${CMOCKA_LINK_LIBRARIES})
  add_test(NAME unit/${layer}/${name} COMMAND ${layer}_${name})
  set_tests_properties(unit/${layer}/${name} PROPERTIES LABELS unit TIMEOUT 300
                       ENVIRONMENT AWS_EC2_METADATA_DISABLED=true)
  file(STRINGS ${source} starts_workers REGEX "\"--workers\"")
  if(starts_workers)
    set_property(TEST unit/${layer}/${name} APPEND PROPERTY LABELS sandbox)
  endif()
endforeach()

# With the include path of storage/store, the folder before it is found and the one after it is not.
add_test(NAME unit/layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/unit/layers.sh
         storage/database/database.h storage/ledger/ledger.h ${CMAKE_C_COMPILER}
         "-I$<JOIN:$<TARGET_PROPERTY:cubby_storage_store,INCLUDE_DIRECTORIES>,;-I>"
         COMMAND_EXPAND_LISTS)
set_tests_properties(unit/layers PROPERTIES LABELS unit TIMEOUT 60)

# add_bats(NAME FILE [VARIABLE=VALUE...]) runs e2e/FILE.bats on the built programs.
function(add_bats name file)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/e2e/${file}.bats)
  set(environment BIN_DIR=${PROJECT_BINARY_DIR}/bin ${ARGN})
  add_test(NAME e2e/${name} COMMAND bats --print-output-on-failure --timing ${source})
  set_tests_properties(e2e/${name} PROPERTIES LABELS e2e TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/*.bats)
foreach(source ${e2e_tests})
  get_filename_component(name ${source} NAME_WE)
  add_bats(${name} ${name})
endforeach()

# The field cases again, on workers and with CUDA 12.
add_bats(field_cc/remote field_cc TEST_EXEC=remote)
add_bats(field_hip/remote field_hip TEST_EXEC=remote)
add_bats(field_nvcc/remote field_nvcc TEST_EXEC=remote)
add_bats(field_nvcc/cuda12 field_nvcc TEST_CUDA=12)
add_bats(cutoff_mutations/cuda12 cutoff_mutations TEST_CUDA=12)
add_bats(field_nvcc/cuda12/remote field_nvcc TEST_CUDA=12 TEST_EXEC=remote)

# label(LABEL COST NAME...). Tests with a higher cost start first.
function(label name cost)
  list(TRANSFORM ARGN PREPEND e2e/)
  set_property(TEST ${ARGN} APPEND PROPERTY LABELS ${name})
  set_property(TEST ${ARGN} PROPERTY COST ${cost})
endfunction()

# To save time, ops/test runs most files on one build only, and those labelled long not at all.
# With --long it runs every file on both.
label(plain 60 archive cutoff differential field_nvcc/cuda12 memory nvcc observation poisoning varying)
label(plain 20 builds_cc builds_cmake_gpu checkouts ci_jobs command_lines_nvcc compile_commands
      containers dashboard faults_kill field_cc/remote field_paths field_wrappers fingerprint hip
      install passes paths portable scheduling sharing signing_manual)
label(sanitized 20 bucket_folder bucket_http bucket_kinds bucket_s3)
label(plain 20 bucket_remotes)
label(plain 20 cutoff_hip packs)
label(sanitized 20 explain summary)
label(long 60 summary_gpu)
label(plain 20 dashboard_builds decisions)
label(long 60 dashboard_decisions searches)
label(long 60 bucket_large)
set_tests_properties(e2e/bucket_large PROPERTIES TIMEOUT 2400)
label(sanitized 20 upload_queue)
label(plain 20 slow_remote)
label(sanitized 60 field_nvcc planning wrapper)
label(sanitized 20 command_lines_clang ctl daemon dashboard_routes doctor faults_daemon
      faults_folders faults_server field_cc field_hip field_macros field_planning maintenance
      oidc project_file proxies scripts server server_fleet signing start wrapped)
label(long 60 cutoff_mutations cutoff_mutations/cuda12 cutoff_hip_mutations)
label(long 60 demo field_hip/remote field_nvcc/cuda12/remote field_nvcc/remote portable_gpu incident
      releases signing_slow uploads varying_rare oidc_rare)

add_subdirectory(bench)

# Programs that the end-to-end tests run.
foreach(name catch_post cut forge)
  add_executable(${name} e2e/${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} cubby_messages)
endforeach()
add_executable(nvcc_classes e2e/nvcc_classes.c)
set_target_properties(nvcc_classes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nvcc_classes cubby_client)
add_executable(bucket_tool e2e/bucket_tool.c)
set_target_properties(bucket_tool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bucket_tool cubby_proto cubby_storage)
add_subdirectory(fuzz)

# The client and the daemon once more, as whichever release a test names.
foreach(pair cubby:client cubbyd:server)
  string(REPLACE : ";" pair ${pair})
  list(GET pair 0 name)
  list(GET pair 1 layer)
  add_executable(other_${name} ${PROJECT_SOURCE_DIR}/${layer}/main.c e2e/other_release.c)
  set_target_properties(other_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/other)
  target_link_libraries(other_${name} cubby_${layer})
endforeach()

# The client with one more compiler: one file, and one row in a copy of the table of drivers.
set(table ${PROJECT_SOURCE_DIR}/client/drivers/table.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} rows)
string(REPLACE "ROW(driver_gcc)" "ROW(driver_gcc) ROW(driver_tcc)" rows "${rows}")
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/table_with_tcc.c CONTENT "${rows}")
cubby_program(cubby_with_tcc ${PROJECT_SOURCE_DIR}/client/main.c e2e/tcc_driver.c
              ${CMAKE_CURRENT_BINARY_DIR}/table_with_tcc.c)
set_target_properties(cubby_with_tcc PROPERTIES OUTPUT_NAME cubby
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/with_tcc)
target_link_libraries(cubby_with_tcc cubby_client)
