#include "client/explain/connection.h"

#include "common/text.h"

#include <string.h>

static const struct {
    const char *scheme, *symptom, *cure;
} rules[] = {
    {"grpcs://", "certificate verify failed",
     "set CUBBY_TLS_CA to the authority that signed the server's certificate, and check that the "
     "certificate has not expired"},
    {"grpcs://", "not in peer certificate",
     "put a name or address that the server's certificate lists into CUBBY_REMOTE"},
    {"grpcs://", "wrong version number", "this port has no TLS: use grpc:// in CUBBY_REMOTE"},
    {"grpcs://", "empty address list",
     "check that CUBBY_TLS_CA and CUBBY_TLS_CERT name certificates, and CUBBY_TLS_KEY a key, in "
     "PEM"},
    {"grpc", "response code 407",
     "the proxy wants a login: check the USER:PASSWORD@ in the variable that names it"},
    {"grpc://", "http1.x",
     "this is a web port: use the server's --listen port, not its --http port"},
    {"grpc://", "Socket closed", "if the server has TLS, use grpcs:// in CUBBY_REMOTE"},
    {"grpc://", "reset by peer", "if the server has TLS, use grpcs:// in CUBBY_REMOTE"},
};

/* Shell patterns for what proto/oidc and the server say of an ID token. */
static const struct {
    const char *symptom, *cure;
} sign_in_rules[] = {
    {"*ID token is not sent*without TLS",
     "use grpcs://, or set oidc = plaintext if something else encrypts the connection"},
    {"*cannot get an ID token from GitHub*",
     "check that the job's ACTIONS_ID_TOKEN_REQUEST_* "
     "variables reach this step unchanged, and that the runner can reach GitHub"},
    {"*ID token is for the audience*was not sent*",
     "give the job's id_tokens entry the value of CUBBY_REMOTE as its aud"},
    {"*ID token is for the audience*",
     "name the server in CUBBY_REMOTE exactly as the aud= of its OIDC rules does"},
    {"*ID token expired*", "a token in CUBBY_ID_TOKEN is not renewed: raise the job's timeout, or "
                           "check the server's clock"},
    {"*ID token is not valid for another*", "set the server's clock"},
    {"*cannot fetch the keys of the ID token's issuer*",
     "look for oidc_keys_unavailable in the server's log"},
    {"*no rule admits the ID token*",
     "have a rule added to the server's --oidc-rules, or set oidc = off to go without the token"},
    {"*accepts no ID token from the issuer*", "have the issuer added to the server's --oidc-rules, "
                                              "or set oidc = off to go without the token"},
    {"*the ID token*", "check CUBBY_ID_TOKEN, or set oidc = off to go without it"},
};

/* Shell patterns for what proto/bucket says. The first that matches counts. */
static const struct {
    const char *symptom, *cure;
} bucket_rules[] = {
    {"s3://*certificate*", "set AWS_CA_BUNDLE to the authority that signed the certificate"},
    {"https://*certificate*", "set CUBBY_TLS_CA to the authority that signed the certificate"},
    {"s3://*libcurl 7.87*", "install the release archive"},
    {"s3://*clock*", "set this machine's clock"},
    {"s3://*credentials*", "check the AWS credentials, and what their policy allows"},
    {"s3://*it answered*", "check CUBBY_REMOTE, AWS_REGION and AWS_ENDPOINT_URL"},
    {"s3://*Could not resolve*", "check CUBBY_REMOTE, AWS_REGION and AWS_ENDPOINT_URL"},
    {"http*it answered 40[13]*", "check CUBBY_TOKEN, or the password in CUBBY_REMOTE"},
    {"file://*cannot open the folder*", "check CUBBY_REMOTE, the mount and the folder's mode"},
};

const char *connection_cure(const char *message)
{
    if (text_matches(message, LIST("this system has no certificate authorities*",
                                   "[hs]*: this system has no certificate authorities*")))
        return "install that package, or set CUBBY_TLS_CA to the authority that signed the "
               "server's certificate";
    for (size_t i = 0; i < COUNT(sign_in_rules); i++)
        if (text_matches(message, LIST(sign_in_rules[i].symptom)))
            return sign_in_rules[i].cure;
    for (size_t i = 0; i < COUNT(bucket_rules); i++)
        if (text_matches(message, LIST(bucket_rules[i].symptom)))
            return bucket_rules[i].cure;
    /* What a server says of its own upstream comes later in a message, and is not ours to cure. */
    const char *cause = strstr(message, ": ");
    if (!cause || !text_matches(cause + 2, LIST("failed to connect*", "empty address list*")))
        return NULL;
    for (size_t i = 0; i < COUNT(rules); i++)
        if (text_starts(message, rules[i].scheme) && strstr(cause, rules[i].symptom))
            return rules[i].cure;
    const char *proxy = strstr(message, " through the proxy ");
    return proxy && proxy < cause ? "check that the proxy lets you connect to this host and port, "
                                    "or list the server in no_proxy"
                                  : NULL;
}
