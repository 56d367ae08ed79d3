file(GLOB sources CONFIGURE_DEPENDS *.c)
cubby_program(cubbyctl ${sources})
target_link_libraries(cubbyctl cubby_client cubby_proto)
