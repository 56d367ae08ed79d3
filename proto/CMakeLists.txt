find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)
if(PKG_libprotobuf-c_VERSION VERSION_LESS 1.4)
  list(PREPEND PROTOC ${PROJECT_SOURCE_DIR}/cmake/protoc-before-1.4)
endif()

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

cubby_layers(cubby_messages proto FOLDERS wire builds LIBRARIES cubby_common cubby_generated)

# The style of a build's page is embedded.
set(style "")
foreach(sheet builds/page.css builds/build.css)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sheet})
  file(READ ${sheet} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND style "${text}")
endforeach()
file(GENERATE OUTPUT build_page_style.c CONTENT "const char build_page_style[] = \"${style}\";\n")
target_sources(cubby_messages_builds PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build_page_style.c)

# Everything that needs gRPC or libcurl. The client must not link it: loading them takes longer than a hit.
cubby_layers(cubby_proto proto FOLDERS rpc http oidc entry bucket signed remote
             LIBRARIES cubby_messages ${CMAKE_DL_LIBS} PACKAGES cjose expat grpc libcurl libzstd zlib)
target_link_options(cubby_proto INTERFACE -Wl,--as-needed)
