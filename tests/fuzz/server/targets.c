#include "targets.h"

const struct fuzz_target fuzz_targets[] = {
    {"frame", fuzz_frame},
    {"json", fuzz_json},
    {"resource", fuzz_resource},
    {"tree", fuzz_tree},
    {"blob", fuzz_blob},
    {"ledger", fuzz_ledger},
    {"diff", fuzz_diff},
    {"oidc", fuzz_oidc},
    {"bucket", fuzz_bucket},
    {"pack", fuzz_pack},
    {0},
};
