/* The file of identities, which cubbyctl writes and cubbyd reads. After the line "cubby-tokens 1",
 * each line is NAME ROLE PROOF NAMESPACES. The proof is "sha256:" and the hash of a token, or
 * "certificate" for a client certificate with that common name. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

#define TOKENS_HEADING "cubby-tokens 1"
#define DEFAULT_NAMESPACE "default"
#define ANONYMOUS_READER "(anonymous)" /* No identity in a file can have this name. */

/* Each may do what those before it may. */
enum role {
    ROLE_NONE,
    ROLE_ANONYMOUS, /* For a caller without credentials. No file can give it. */
    ROLE_READER,
    ROLE_CONTRIBUTOR,
    ROLE_TRUSTED,
    ROLE_ADMIN,
};

struct identity {
    const char *name;
    enum role role;
    bool by_certificate;
    struct digest token;    /* Only its hash counts. */
    const char *namespaces; /* With commas, or "*". */
    unsigned line;
    struct bytes oidc; /* A packed OidcRun, if the caller signed in with an ID token. */
};

struct identities {
    struct identity *items;
    size_t count, capacity;
};

const char *role_name(enum role role);
MUST_CHECK bool role_parse(const char *text, enum role *role, struct error *err);
MUST_CHECK bool identity_name_check(const char *name, struct error *err);
MUST_CHECK bool namespace_name_check(const char *name, struct error *err);
MUST_CHECK bool namespace_list_check(const char *list, struct error *err);
struct identity identity_copy(struct arena *arena, const struct identity *identity);
bool identity_may_enter(const struct identity *identity, const char *namespace_name);
void identity_add_line(struct buf *out, const struct identity *identity);

/* The tokens file and the OIDC rules have one syntax: a heading with the version, and then words
 * between blanks, with '#' before a comment. */
struct strings access_file_lines(struct arena *arena, const char *text);
struct strings access_file_words(struct arena *arena, const char *line);
/* Sets `number` to that of the first line with words, and checks that it is the heading. */
MUST_CHECK bool access_file_heading(const struct strings *lines, const char *heading,
                                    unsigned *number, struct error *err);

/* Fails on the first bad line, naming it. The good lines are in `identities` even then. */
MUST_CHECK bool tokens_parse(struct arena *arena, const char *path, const char *text,
                             struct identities *identities, struct error *err);
