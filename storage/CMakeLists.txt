cubby_layers(cubby_storage storage FOLDERS database store ledger maintain
             LIBRARIES cubby_common cubby_messages PACKAGES lmdb libzstd)
