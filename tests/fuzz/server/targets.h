/* The server's targets. */
#pragma once

#include "../fuzz.h"

void fuzz_frame(struct fuzz *fuzz);
void fuzz_json(struct fuzz *fuzz);
void fuzz_resource(struct fuzz *fuzz);
void fuzz_tree(struct fuzz *fuzz);
void fuzz_blob(struct fuzz *fuzz);
void fuzz_ledger(struct fuzz *fuzz);
void fuzz_diff(struct fuzz *fuzz);
void fuzz_oidc(struct fuzz *fuzz);
void fuzz_bucket(struct fuzz *fuzz);
void fuzz_pack(struct fuzz *fuzz);
