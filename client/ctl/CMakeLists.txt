cubby_library(cubby_ctl client
  act.c arguments.c commands.c connect.c entries.c entry_view.c evidence.c log.c overview.c print.c
  reports.c run.c status.c token.c trust.c values.c)
target_link_libraries(cubby_ctl PUBLIC cubby_client cubby_proto)

cubby_program(cubbyctl main.c)
target_link_libraries(cubbyctl cubby_ctl)
