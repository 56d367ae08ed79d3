/* Response files and nvcc's options files. The parts are the files "a", "b" and "c", which may name
 * each other. The first is also read as a line of a plan, and as cc1's options. */
#include "targets.h"

#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/words.h"
#include "common/text.h"

static void check_quoting(struct arena *arena, const struct strings *words)
{
    AUTO(buf) quoted = {0};
    EACH (word, words)
        buf_printf(&quoted, "\"%s\" ",
                   text_replace(arena, text_replace(arena, *word, "\\", "\\\\"), "\"", "\\\""));
    struct strings again = words_of_response(arena, buf_text(&quoted));
    REQUIRE(again.count == words->count);
    for (size_t i = 0; i < again.count; i++)
        REQUIRE(text_equal(again.items[i], words->items[i]));
}

void fuzz_response(struct fuzz *fuzz)
{
    struct arena *arena = &fuzz->arena;
    AUTO(client) client;
    struct step *step = client_start_planned(&client, fuzz);
    const struct strings *env = &step->command.env;
    const char *first = fuzz_take_text(fuzz);
    fuzz_write("a", bytes_of(first));
    fuzz_write("b", fuzz_take(fuzz));
    fuzz_write("c", fuzz_take(fuzz));

    struct strings words = words_of_response(arena, first);
    check_quoting(arena, &words);
    if (words_of_shell(arena, first, env, &words, NULL))
        REQUIRE(words.count);

    struct strings argv = strings_from(arena, LIST("cc1", "@a"));
    words = arguments_expand(arena, client.planner.plan.trace, &argv);
    struct error err = {0};
    REQUIRE(arguments_screen(&words, env, &err) || err.detail);
    cc_options_sort(&client.planner, step, &words);
    cc_options_add_pass(&client.planner, step, &words, LIST(NULL));
    cc_options_header_dirs(arena, &words, env, true);
    cc_options_for_search(arena, &words);

    struct command nvcc = {"nvcc", strings_from(arena, LIST("nvcc", "-optf", "a")), *env};
    REQUIRE(nvcc_options_read(&client.planner, &nvcc).words.count);
}
