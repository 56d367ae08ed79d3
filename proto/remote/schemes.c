/* Every kind of remote, by the start of its URL. */
#include "proto/remote/kind.h"

extern const struct remote_kind reapi_kind;

const struct remote_scheme remote_schemes[] = {
    {"grpc://", "HOST:PORT", &reapi_kind},
    {"grpcs://", "HOST:PORT", &reapi_kind},
    {0},
};
