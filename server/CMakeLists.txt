# cubbyd is two programs on one base. Neither can include the other's headers; main.c picks one.
cubby_layers(cubby_server_base server FOLDERS core diff remote
             LIBRARIES cubby_proto cubby_storage PACKAGES libelf liblz4 libzstd zlib)
cubby_layers(cubby_agent server FOLDERS agent LIBRARIES cubby_server_base)
cubby_layers(cubby_team server
             FOLDERS access cache trust worker exec audit admin reapi web maintain team
             LIBRARIES cubby_server_base PACKAGES libmicrohttpd)
add_library(cubby_server INTERFACE)
target_link_libraries(cubby_server INTERFACE cubby_agent cubby_team)

cubby_program(cubbyd main.c)
target_link_libraries(cubbyd cubby_server)

set(site ${CMAKE_CURRENT_SOURCE_DIR}/web/site)
file(GLOB site_files CONFIGURE_DEPENDS ${site}/*.css ${site}/*.html ${site}/*.js ${site}/*.svg)
list(APPEND site_files ${PROJECT_SOURCE_DIR}/proto/builds/build.css)
add_custom_command(
  OUTPUT site.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${site_files}" -DOUTPUT=site.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake
  DEPENDS web/embed.cmake ${site_files}
  VERBATIM)
target_sources(cubby_team_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/site.c)
