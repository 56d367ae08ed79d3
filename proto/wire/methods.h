/* The gRPC methods that Cubby calls and serves. */
#pragma once

#define REAPI_PACKAGE "build.bazel.remote.execution.v2."

#define METHOD_CAPABILITIES "/" REAPI_PACKAGE "Capabilities/GetCapabilities"
#define METHOD_GET_RESULT "/" REAPI_PACKAGE "ActionCache/GetActionResult"
#define METHOD_UPDATE_RESULT "/" REAPI_PACKAGE "ActionCache/UpdateActionResult"
#define METHOD_FIND_MISSING "/" REAPI_PACKAGE "ContentAddressableStorage/FindMissingBlobs"
#define METHOD_BATCH_UPDATE "/" REAPI_PACKAGE "ContentAddressableStorage/BatchUpdateBlobs"
#define METHOD_BATCH_READ "/" REAPI_PACKAGE "ContentAddressableStorage/BatchReadBlobs"
#define METHOD_GET_TREE "/" REAPI_PACKAGE "ContentAddressableStorage/GetTree"
#define METHOD_EXECUTE "/" REAPI_PACKAGE "Execution/Execute"
#define METHOD_WAIT_EXECUTION "/" REAPI_PACKAGE "Execution/WaitExecution"
#define METHOD_READ "/google.bytestream.ByteStream/Read"
#define METHOD_WRITE "/google.bytestream.ByteStream/Write"
#define METHOD_QUERY_WRITE "/google.bytestream.ByteStream/QueryWriteStatus"
#define METHOD_HEALTH_CHECK "/grpc.health.v1.Health/Check"
#define METHOD_HEALTH_WATCH "/grpc.health.v1.Health/Watch"
#define METHOD_PATCH "/cubby.v1.Blobs/Patch"
#define METHOD_STATUS "/cubby.v1.Admin/Status"
#define METHOD_SIGN_IN_OPTIONS "/cubby.v1.Admin/GetSignInOptions"
#define TRUST_SERVICE "/cubby.v1.Trust/" /* Followed by a name from trust.proto. */

#define HOST_HEADER "cubby-host" /* A local daemon's machine, for the ledger. */
