# A library of its own, so that `cubby` is not linked with gRPC.
cubby_layers(cubby_ctl client FOLDERS ctl LIBRARIES cubby_client cubby_proto)
cubby_program(cubbyctl main.c)
target_link_libraries(cubbyctl cubby_ctl)
