cubby_layers(cubby_server server
             FOLDERS core diff remote cache trust worker exec audit admin reapi web maintain agent team
             LIBRARIES cubby_proto cubby_storage
             PACKAGES libmicrohttpd libelf liblz4 libzstd zlib)

cubby_program(cubbyd main.c)
target_link_libraries(cubbyd cubby_server)

set(site ${CMAKE_CURRENT_SOURCE_DIR}/web/site)
file(GLOB site_files CONFIGURE_DEPENDS ${site}/*)
add_custom_command(
  OUTPUT site.c
  COMMAND ${CMAKE_COMMAND} -DSITE=${site} -DOUTPUT=site.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake
  DEPENDS web/embed.cmake ${site_files})
target_sources(cubby_server_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/site.c)
