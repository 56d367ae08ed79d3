file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
cubby_library(cubby_server server ${sources})
target_link_libraries(cubby_server PUBLIC cubby_proto cubby_storage)
cubby_use(cubby_server libmicrohttpd libelf liblz4 libzstd zlib)

cubby_program(cubbyd main.c)
target_link_libraries(cubbyd cubby_server)

set(site ${CMAKE_CURRENT_SOURCE_DIR}/web/site)
file(GLOB site_files CONFIGURE_DEPENDS ${site}/*)
add_custom_command(
  OUTPUT site.c
  COMMAND ${CMAKE_COMMAND} -DSITE=${site} -DOUTPUT=site.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake
  DEPENDS web/embed.cmake ${site_files})
target_sources(cubby_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/site.c)
