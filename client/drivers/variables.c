#include "client/drivers/variables.h"

#include "client/drivers/driver.h"
#include "common/text.h"

/* What several compilers read, or the system on their behalf. */
static const struct variable_rule common[] = {
    {VARIABLES_OWN, LIST("CUBBY_*", "_=*", "TMPDIR=*", "CCACHE_DISABLE=*")},
    {VARIABLES_CODE, LIST("BUILD_PATH_PREFIX_MAP=*")},
    {VARIABLES_SEARCH, LIST("CPATH=*", "C_INCLUDE_PATH=*", "CPLUS_INCLUDE_PATH=*",
                            "OBJC_INCLUDE_PATH=*", "OBJCPLUS_INCLUDE_PATH=*")},
    {VARIABLES_STYLE,
     LIST("LANG=*", "LANGUAGE=*", "LC_ALL=*", "LC_CTYPE=*", "LC_MESSAGES=*", "LOCPATH=*", "TERM=*",
          "COLORTERM=*", "COLUMNS=*", "NO_COLOR=*", "NOCOLOR=*", "TERM_URLS=*")},
    {VARIABLES_RUNTIME,
     LIST("PATH=*", "LD_LIBRARY_PATH=*", "LD_PRELOAD=*", "COMPILER_PATH=*", "LIBRARY_PATH=*")},
    {VARIABLES_DRIVER, LIST("LD_*", "DEB_*", "SOURCE_DATE_EPOCH=*")},
    {0},
};

static unsigned group_by(const struct variable_rule *rule, const char *assignment)
{
    while (rule && rule->patterns && !text_matches(assignment, rule->patterns))
        rule++;
    return rule ? rule->group : 0;
}

static unsigned group_of(const char *assignment)
{
    /* Cargo names a target's compiler so, as in CC_x86_64_unknown_linux_gnu. */
    const char *target = text_after(assignment, "CC_");
    if (target && *target >= 'a' && *target <= 'z')
        return 0;
    unsigned group = group_by(common, assignment);
    for (const struct driver *const *driver = drivers; *driver && !group; driver++)
        group = group_by((*driver)->variables, assignment);
    return group;
}

bool variables_may_show(const char *assignment)
{
    for (const struct driver *const *driver = drivers; *driver; driver++)
        if ((*driver)->option_variables && text_matches(assignment, (*driver)->option_variables))
            return true;
    return text_matches(assignment, LIST("CPATH=*", "C_INCLUDE_PATH=*", "CPLUS_INCLUDE_PATH=*"));
}

struct strings variables_select(struct arena *arena, const struct strings *env, unsigned groups)
{
    struct strings selected = {0};
    EACH (assignment, env)
        if (group_of(*assignment) & groups)
            strings_push(arena, &selected, *assignment);
    strings_sort(&selected);
    return selected;
}
