cubby_library(cubby_common common
  arena.c authorities.c buf.c clock.c config.c config_value.c digest.c digests.c error.c file.c log.c mem.c path.c process.c proxy.c table.c
  random.c resources.c sync.c text.c tokens.c url.c userns.c)
cubby_use(cubby_common libcrypto libxxhash inih jansson)
target_link_libraries(cubby_common PUBLIC Threads::Threads)
