/* `cubby config`: each setting, its value as it was understood, and where it came from. */
#include "client/commands/command.h"
#include "common/config_value.h"
#include "common/text.h"
#include "common/url.h"

#include <inttypes.h>

static json_t *value_of(struct arena *arena, const struct setting *setting, const void *field)
{
    switch (setting->type) {
    case SETTING_BOOL:
        return json_boolean(*(const bool *)field);
    case SETTING_CHOICE:
        return json_string(setting->choices[*(const int *)field]);
    case SETTING_FLAGS:
        return json_string(config_value_flags(arena, setting->choices, *(const unsigned *)field));
    case SETTING_COUNT:
    case SETTING_SIZE:
    case SETTING_DURATION:
        return json_integer((json_int_t) * (const uint64_t *)field);
    case SETTING_SHARE:
        return json_real(*(const double *)field);
    case SETTING_URL:
        return text_json(url_shown(arena, *(const char *const *)field));
    default:
        return text_json(
            setting->secret && *(const char *const *)field ? "(set)" : *(const char *const *)field);
    }
}

static json_t *gather(struct request *request, struct error *err)
{
    (void)err;
    const struct config *config = &request->call->settings.config;
    json_t *answer = json_object();
    for (size_t i = 0; i < config->count; i++) {
        const struct setting *setting = &config->table[i];
        const char *unit = setting->type == SETTING_SIZE       ? "bytes"
                           : setting->type == SETTING_DURATION ? "ms"
                                                               : "";
        json_object_set_new(answer, setting->name,
                            json_pack("{s:o, s:s, s:o, s:s, s:b}", "value",
                                      value_of(config->arena, setting,
                                               (const char *)config->values + setting->offset),
                                      "unit", unit, "from", text_json(config->origins[i].place),
                                      "help", setting->help, "project", setting->project));
    }
    return answer;
}

/* In the largest unit that loses nothing. */
static void add_duration(struct buf *out, uint64_t in_ms)
{
    static const struct {
        uint64_t in_ms;
        const char *name;
    } units[] = {{86400000, "d"}, {3600000, "h"}, {60000, "min"}, {1000, "s"}, {1, "ms"}};
    size_t i = 0;
    while (i + 1 < COUNT(units) && (!in_ms || in_ms % units[i].in_ms))
        i++;
    buf_printf(out, "%" PRIu64 " %s", in_ms / units[i].in_ms, units[i].name);
}

static void show(json_t *answer, struct buf *out)
{
    for (void *at = json_object_iter(answer); at; at = json_object_iter_next(answer, at)) {
        const json_t *setting = json_object_iter_value(at),
                     *value = json_object_get(setting, "value");
        const char *unit = json_string_value(json_object_get(setting, "unit"));
        AUTO(buf) text = {0};
        if (text_equal(unit, "bytes"))
            text_add_size(&text, show_number(setting, "value"));
        else if (text_equal(unit, "ms"))
            add_duration(&text, show_number(setting, "value"));
        else if (json_is_number(value))
            buf_printf(&text, "%.14g", json_number_value(value));
        else if (json_is_boolean(value))
            buf_add_text(&text, json_is_true(value) ? "true" : "false");
        else
            show_text(&text, value, NULL);
        buf_printf(out, "%-14s = %-32s # ", json_object_iter_key(at), buf_text(&text));
        show_text(out, setting, "from");
        buf_add_char(out, '\n');
    }
}

const struct subcommand command_config = {
    .name = "config",
    .arguments = "",
    .summary = "each setting, and where it came from",
    .details =
        "To change one, put a line such as 'max_size = 50G' into ~/.config/cubby/config, or set\n"
        "a variable such as CUBBY_MAX_SIZE. A project's .cubby.conf, in this folder or above it,\n"
        "can replace some defaults. --json also says what each setting means.",
    .examples = {"cubby config | grep -v default$", "cubby config --json | jq .max_size"},
    .gather = gather,
    .show = show,
};
