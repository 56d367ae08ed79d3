#include "proto/signed/key.h"

#include "common/clock.h"
#include "common/random.h"
#include "common/text.h"
#include "common/tokens.h"
#include "proto/wire/message.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>

#define PUBLIC_START "cubby-key-1"
#define PRIVATE_START "cubby-private-key-1"
#define BLANKS " \t\r\n"

_Static_assert((int)KEY_SIZE == HASH_SIZE, "keys are written as hashes are");

static const char *text_of(struct arena *arena, const struct public_key *key)
{
    return arena_printf(arena, PUBLIC_START ":%s:%s:%" PRId64 ":%s", key->name,
                        key->admin ? "admin" : "writer", key->made_ms, hex_of(arena, key->bytes));
}

static bool read_hex(const char *text, uint8_t *bytes)
{
    struct digest parsed;
    if (!digest_parse(&parsed, bytes_of(text), 0, NULL))
        return false;
    memcpy(bytes, parsed.hash, KEY_SIZE);
    return true;
}

static bool check_name(const char *name, struct error *err)
{
    return identity_name_check(name, err) &&
           (!text_equal(name, UNSIGNED) ||
            FAIL(err, ERR_INVALID, "a key cannot be named '" UNSIGNED "'"));
}

bool public_key_read(struct arena *arena, const char *text, struct public_key *key,
                     struct error *err)
{
    *key = (struct public_key){UNSIGNED, UNSIGNED, false, 0, {0}};
    if (text_equal(text, UNSIGNED))
        return true;
    if (strstr(text, PRIVATE_START))
        return FAIL(err, ERR_INVALID,
                    "this is a private key; give the public one that 'cubbyctl key new' printed");
    struct strings fields = strings_split(arena, text, ':');
    if (fields.count == 5 && check_name(fields.items[1], NULL) &&
        read_hex(fields.items[4], key->bytes)) {
        key->name = fields.items[1];
        key->admin = text_equal(fields.items[2], "admin");
        key->made_ms = strtoll(fields.items[3], NULL, 10);
        key->text = text_of(arena, key);
        if (text_equal(key->text, text))
            return true;
    }
    return FAIL(err, ERR_INVALID,
                "'%.40s' is no public key: expected " PUBLIC_START
                ":NAME:ROLE:TIME:HEX, as 'cubbyctl key new' prints it",
                text);
}

bool public_key_verifies(const struct public_key *key, struct bytes message, struct bytes signature)
{
    EVP_PKEY *pkey = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, KEY_SIZE);
    EVP_MD_CTX *context = xcheck(EVP_MD_CTX_new());
    bool verified = pkey && signature.size == SIGNATURE_SIZE &&
                    EVP_DigestVerifyInit(context, NULL, NULL, NULL, pkey) == 1 &&
                    EVP_DigestVerify(context, (const uint8_t *)signature.data, signature.size,
                                     (const uint8_t *)message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(pkey);
    return verified;
}

static bool derive(const uint8_t *secret, uint8_t *public, struct error *err)
{
    EVP_PKEY *pkey = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret, KEY_SIZE);
    bool derived = pkey && EVP_PKEY_get_raw_public_key(pkey, public, &(size_t){KEY_SIZE}) == 1;
    EVP_PKEY_free(pkey);
    return derived || FAIL(err, ERR_UNSUPPORTED, "this system's OpenSSL does not offer Ed25519");
}

bool private_key_make(struct arena *arena, const char *name, bool admin, struct private_key *key,
                      struct error *err)
{
    key->public = (struct public_key){NULL, name, admin, clock_wall_ms(), {0}};
    if (!check_name(name, err) || !read_hex(random_hex(arena, KEY_SIZE), key->secret) ||
        !derive(key->secret, key->public.bytes, err))
        return false;
    key->public.text = text_of(arena, &key->public);
    return true;
}

bool private_key_read(struct arena *arena, const char *text, struct private_key *key,
                      struct error *err)
{
    text = text_unmarked(text);
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, BLANKS);
    if (text_starts(text, PUBLIC_START))
        return FAIL(err, ERR_INVALID,
                    "it holds a public key; give the file that 'cubbyctl key new' wrote");
    char *secret = (char *)text_after(arena_copy(arena, text, length), PRIVATE_START ":");
    if (!secret)
        return FAIL(err, ERR_INVALID, "%s; give the file that 'cubbyctl key new' wrote",
                    length ? "it does not start with " PRIVATE_START : "it is empty");
    if (text[length + strspn(text + length, BLANKS)])
        return FAIL(err, ERR_INVALID, "it has more than one line or word; a key has neither");

    uint8_t derived[KEY_SIZE];
    char *public = strchrnul(secret, ':');
    if (*public)
        *public ++ = '\0';
    bool formed =
        read_hex(secret, key->secret) && public_key_read(arena, public, &key->public, NULL);
    return (!formed || derive(key->secret, derived, err)) &&
           ((formed && memcmp(derived, key->public.bytes, KEY_SIZE) == 0) ||
            FAIL(err, ERR_INVALID, "the key in it is damaged or cut short"));
}

const char *private_key_text(struct arena *arena, const struct private_key *key)
{
    return arena_printf(arena, PRIVATE_START ":%s:%s\n", hex_of(arena, key->secret),
                        key->public.text);
}

struct bytes private_key_sign(struct arena *arena, const struct private_key *key,
                              struct bytes message)
{
    uint8_t *signature = arena_alloc(arena, SIGNATURE_SIZE);
    EVP_PKEY *pkey =
        xcheck(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->secret, KEY_SIZE));
    EVP_MD_CTX *context = xcheck(EVP_MD_CTX_new());
    if (EVP_DigestSignInit(context, NULL, NULL, NULL, pkey) != 1 ||
        EVP_DigestSign(context, signature, &(size_t){SIGNATURE_SIZE}, (const uint8_t *)message.data,
                       message.size) != 1)
        abort(); /* The key has been used before, so only memory can be lacking. */
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(pkey);
    return (struct bytes){(const char *)signature, SIGNATURE_SIZE};
}

static bool read_trusted(struct arena *arena, const char *list, struct keyring *keyring,
                         struct error *err)
{
    char *rest = arena_strdup(arena, list);
    for (const char *word; (word = strsep(&rest, "," BLANKS));) {
        struct public_key key;
        word = text_unmarked(word); /* Each may come from a file of its own. */
        if (!*word)
            continue;
        if (!public_key_read(arena, word, &key, err))
            return false;
        PUSH(arena, &keyring->trusted, key);
    }
    /* As from "$FIRST,$SECOND" with neither set. That must not come to trusting everyone. */
    return keyring->trusted.count || FAIL(err, ERR_INVALID, "it lists no key");
}

bool keyring_read(struct arena *arena, const char *sign_key, const char *trust_keys,
                  struct keyring *keyring, struct error *err)
{
    *keyring = (struct keyring){0};
    if (trust_keys && *trust_keys && !read_trusted(arena, trust_keys, keyring, err))
        return FAIL_IN(err, "trust_keys");
    if (!sign_key || !*sign_key)
        return true;
    struct private_key *own = NEW(arena, struct private_key);
    keyring->own = own;
    return private_key_read(arena, sign_key, own, err) || FAIL_IN(err, "sign_key");
}

bool keyring_accepts(const struct keyring *keyring, const char *signer)
{
    EACH (key, &keyring->trusted)
        if (text_equal(key->text, signer))
            return true;
    return !keyring->trusted.count;
}

struct digest writer_id(const char *name)
{
    AUTO_FREE char *text = xprintf("cubby-writer-1 %s", name);
    struct digest id = digest_of(bytes_of(text));
    id.size = 0;
    return id;
}
