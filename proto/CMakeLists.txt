find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)

set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})
file(GLOB schemas CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.proto)
foreach(schema ${schemas})
  get_filename_component(name ${schema} NAME_WE)
  list(APPEND generated ${generated_dir}/${name}.pb-c.c ${generated_dir}/${name}.pb-c.h)
endforeach()
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --c_out=${generated_dir}
          -I${CMAKE_CURRENT_SOURCE_DIR} ${schemas}
  DEPENDS ${schemas})

add_library(cubby_generated STATIC ${generated})
target_include_directories(cubby_generated SYSTEM PUBLIC ${generated_dir})
cubby_use(cubby_generated libprotobuf-c)

cubby_library(cubby_messages proto frame.c json.c message.c release.c)
target_link_libraries(cubby_messages PUBLIC cubby_common cubby_generated)

# Everything that needs gRPC. The wrapper must not link it: loading gRPC takes longer than a hit.
cubby_library(cubby_proto proto
  rpc/call.c rpc/client.c rpc/core.c rpc/doorman.c rpc/seats.c rpc/server.c rpc/status.c
  remote/download.c remote/execute.c remote/presence.c remote/remote.c remote/sources.c
  remote/upload.c)
target_link_libraries(cubby_proto PUBLIC cubby_messages ${CMAKE_DL_LIBS})
cubby_use(cubby_proto grpc libzstd)
target_link_options(cubby_proto INTERFACE -Wl,--as-needed)
