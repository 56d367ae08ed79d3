/* From the claims of an ID token to an identity, by an issuer's rules.
 *
 * A caller has its rule's name, unless it is a contributor. A contributor's name is also its scope,
 * and many pull requests match one rule. So it is RULE:REPOSITORY:EVENT:REF, or ends in the run if
 * the ref does not say whose code the job builds. No name in the tokens file can hold a colon. */
#pragma once

#include "proto/oidc/jwt.h"
#include "server/access/oidc_rules.h"

/* For a token whose signature and times the caller has checked. The identity is copied into
 * `arena`. A refusal repeats the token's own claims. It names a rule only to that rule's
 * repository, and never quotes a rule's values. */
MUST_CHECK bool oidc_identity_of(const struct oidc_issuer_rules *issuer, const struct jwt *jwt,
                                 struct arena *arena, struct identity *identity, struct error *err);
