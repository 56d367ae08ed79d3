file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
cubby_library(cubby_storage storage ${sources})
cubby_use(cubby_storage lmdb libzstd)
target_link_libraries(cubby_storage PUBLIC cubby_common cubby_messages)
