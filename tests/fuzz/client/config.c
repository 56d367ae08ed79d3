/* The input is read as a config file, as a list of variables and as a file of tokens. */
#include "targets.h"

#include "common/text.h"
#include "common/tokens.h"

static void check_tokens(struct arena *arena, const char *text)
{
    struct identities identities = {0}, again = {0};
    struct error err = {0};
    REQUIRE(tokens_parse(arena, "tokens", text, &identities, &err) || *err.message);

    AUTO(buf) written = {0};
    buf_add_text(&written, TOKENS_HEADING "\n");
    EACH (identity, &identities)
        identity_add_line(&written, identity);
    REQUIRE(tokens_parse(arena, "tokens", written.data, &again, NULL));
    REQUIRE(again.count == identities.count);
    for (size_t i = 0; i < again.count; i++) {
        const struct identity *first = &identities.items[i], *second = &again.items[i];
        REQUIRE(text_equal(first->name, second->name) && first->role == second->role);
        REQUIRE(identity_may_enter(first, "a") == identity_may_enter(second, "a"));
    }
}

void fuzz_config(struct fuzz *fuzz)
{
    struct arena *arena = &fuzz->arena;
    const char *text = arena_copy(arena, fuzz->whole.data, fuzz->whole.size);
    struct strings env = strings_from(arena, LIST("CUBBY_CONFIG=config", "HOME=/home"));
    struct strings lines = strings_split(arena, text, '\n');
    strings_append(arena, &env, &lines);
    fuzz_write("config", fuzz->whole);

    struct settings settings = {0};
    settings_load(&settings, arena, &env, fuzz->dir);
    REQUIRE(settings.dir[0] == '/' && settings.exec <= EXEC_AUTO);
    settings_list(arena, settings.headers);
    check_tokens(arena, text);
}
