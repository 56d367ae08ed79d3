/* Before 1.45, gRPC had one function for plain connections and another for those with TLS. This is
 * the later interface on top of them, for Debian 11 and Ubuntu 22.04. Only core.h includes it. */
#pragma once

#include <grpc/grpc_security.h>

/* Stands for the credentials of a plain connection. gRPC never sees it. */
#define NO_CREDENTIALS ((void *)1)

#define grpc_insecure_credentials_create() ((grpc_channel_credentials *)NO_CREDENTIALS)
#define grpc_insecure_server_credentials_create() ((grpc_server_credentials *)NO_CREDENTIALS)
#define grpc_channel_credentials_release(credentials)                                              \
    ((credentials) == NO_CREDENTIALS ? (void)0 : grpc_channel_credentials_release(credentials))
#define grpc_server_credentials_release(credentials)                                               \
    ((credentials) == NO_CREDENTIALS ? (void)0 : grpc_server_credentials_release(credentials))

static inline grpc_channel *grpc_channel_create(const char *target,
                                                grpc_channel_credentials *credentials,
                                                const grpc_channel_args *args)
{
    return credentials == NO_CREDENTIALS
               ? grpc_insecure_channel_create(target, args, NULL)
               : grpc_secure_channel_create(credentials, target, args, NULL);
}

static inline int grpc_server_add_http2_port(grpc_server *server, const char *address,
                                             grpc_server_credentials *credentials)
{
    return credentials == NO_CREDENTIALS
               ? grpc_server_add_insecure_http2_port(server, address)
               : grpc_server_add_secure_http2_port(server, address, credentials);
}
