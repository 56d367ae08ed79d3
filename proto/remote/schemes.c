/* Every kind of remote, by the start of its URL. */
#include "proto/bucket/bucket.h"
#include "proto/remote/kind.h"

extern const struct remote_kind reapi_kind, signed_bucket_kind;

const struct remote_scheme remote_schemes[] = {
    {"grpc://", "HOST:PORT", &reapi_kind, NULL},
    {"grpcs://", "HOST:PORT", &reapi_kind, NULL},
    {"s3://", "BUCKET/PREFIX", &signed_bucket_kind, &s3_bucket},
    {"http://", "HOST/PATH", &signed_bucket_kind, &http_bucket},
    {"https://", "HOST/PATH", &signed_bucket_kind, &http_bucket},
    {"file://", "/FOLDER", &signed_bucket_kind, &folder_bucket},
    {0},
};
