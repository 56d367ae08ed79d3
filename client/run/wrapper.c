#include "client/run/wrapper.h"

#include "client/base/build.h"
#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/drivers/planning.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A wrapper may change or clear the variables that the settings come from, so the first call's
 * travel beside them under this prefix. */
#define OUTER "CUBBY_OUTER_"
/* So does its project's file, since a wrapper may compile a copy of the source somewhere else. */
#define OUTER_PROJECT "PROJECT_FILE"
#define OUTER_SOURCE "SOURCE_FILE"

/* A wrapper may ask its compiler questions, or try it out, before and after the work. */
enum relevance {
    RELEVANCE_NONE,
    RELEVANCE_QUESTION,
    RELEVANCE_OTHER_FILES,
    RELEVANCE_OWN_FILES, /* The command names the source or the output of the wrapper's own. */
};

struct wrapping {
    struct call *call;
    const char *self;
    size_t compiles;
    bool has_own_compile; /* One of them was of the wrapper's own files. */
    struct command first; /* Of those compiles. */
    struct error why;     /* Of the other commands for a compiler, the most telling was none. */
    enum relevance relevance;
};

/* Another cache is taken for the compiler behind it, as it is on Cubby's own command line. */
static bool is_compiler(struct arena *arena, const struct execution *execution)
{
    return driver_for(arena, execution->path) || call_is_cache(arena, execution->path);
}

static enum relevance relevance_of(const struct call *call, const struct command *command,
                                   const struct error *why)
{
    if (why->detail == CAUSE_NO_OBJECT)
        return RELEVANCE_QUESTION;
    const char *output = arguments_value(&call->command.argv, LIST("-o")),
               *source = arguments_source(&call->command.argv);
    EACH (word, &command->argv)
        if (text_equal(*word, output) || text_equal(*word, source))
            return RELEVANCE_OWN_FILES;
    return RELEVANCE_OTHER_FILES;
}

static bool is_compile(struct wrapping *wrapping, const struct execution *execution)
{
    const char *source = NULL;
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    if (here < 0 || chdir(execution->directory) != 0)
        return false;
    struct error why = {0};
    bool compiles = planning_screen(wrapping->call->arena, &execution->command, &source, &why);
    if (fchdir(here) != 0)
        return false;
    enum relevance relevance = relevance_of(wrapping->call, &execution->command, &why);
    if (compiles) {
        wrapping->has_own_compile |= relevance == RELEVANCE_OWN_FILES;
    } else if (relevance >= wrapping->relevance) {
        wrapping->why = why;
        wrapping->relevance = relevance;
    }
    return compiles;
}

/* The wrapper's source, if the command has another file of that name, or makes the same object of
 * another file. Its log line is then about that source. */
static const char *source_behind(const struct call *call, const struct execution *execution)
{
    struct arena *arena = call->arena;
    const char *source = arguments_source(&call->command.argv),
               *output = arguments_value(&call->command.argv, LIST("-o"));
    if (!source)
        return NULL;
    bool stands_in = output && strings_have(&execution->command.argv, output);
    EACH (word, &execution->command.argv) {
        if (!text_equal(path_base(*word), path_base(source)))
            continue;
        if (text_equal(file_real_path(arena, path_join(arena, execution->directory, *word)),
                       file_real_path(arena, source)))
            return call->copy_of;
        stands_in = true;
    }
    if (!stands_in)
        return NULL;
    return call->copy_of ? call->copy_of : path_fold(arena, path_join(arena, call->pwd, source));
}

static struct command as_cubby(const struct wrapping *wrapping, const struct execution *execution)
{
    const struct command *command = &execution->command;
    const struct call *call = wrapping->call;
    struct arena *arena = call->arena;
    const char *name = call->wrapper ? call->wrapper : call->command.argv.items[0];
    struct command cubby = {wrapping->self,
                            strings_from(arena, LIST("cubby", WRAPPED_OPTION, name,
                                                     call->settings.base, command->program)),
                            {0}};
    strings_append(arena, &cubby.argv, &command->argv);
    strings_append(arena, &cubby.env, &command->env);
    EACH (variable, &call->settings.variables)
        if (text_matches(*variable, LIST("CUBBY_*", "HOME=*", "XDG_*")))
            strings_push(arena, &cubby.env, arena_printf(arena, OUTER "%s", *variable));
    struct strings of_build = build_variables(call);
    EACH (variable, &of_build)
        strings_push(arena, &cubby.env, arena_printf(arena, OUTER "%s", *variable));
    const char *source = source_behind(call, execution);
    if (source)
        strings_push(arena, &cubby.env, arena_printf(arena, OUTER OUTER_SOURCE "=%s", source));
    if (call->settings.project_file)
        strings_push(arena, &cubby.env,
                     arena_printf(arena, OUTER OUTER_PROJECT "=%s", call->settings.project_file));
    return cubby;
}

const char *const *wrapper_call_start(struct call *call, struct arena *arena,
                                      const char *const *argv, const char *const *env)
{
    struct strings own = {0}, outer = {0};
    for (; *env; env++) {
        const char *variable = text_after(*env, OUTER);
        strings_push(arena, variable ? &outer : &own, variable ? variable : *env);
    }
    call_start_unset(call, arena, own.count ? own.items : LIST(NULL));
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    bool moved = here >= 0 && chdir(argv[1]) == 0;
    settings_load(&call->settings, arena, &outer, argv[1]);
    settings_make_absolute(&call->settings);
    if (env_get(&outer, OUTER_PROJECT))
        settings_add_project(&call->settings, env_get(&outer, OUTER_PROJECT));
    if (moved)
        (void)!fchdir(here);
    call->settings.config.problems.count = 0; /* The first call has printed them. */
    call->wrapper = argv[0];
    call->copy_of = env_get(&outer, OUTER_SOURCE);
    call->command.program = argv[2];
    return argv + 3;
}

static enum interception_answer on_execution(void *context, struct execution *execution)
{
    struct wrapping *wrapping = context;
    if (!is_compiler(wrapping->call->arena, execution))
        return INTERCEPT_FOLLOW;
    if (!is_compile(wrapping, execution))
        return INTERCEPT_RELEASE;
    wrapping->compiles++;
    execution->command = as_cubby(wrapping, execution);
    return INTERCEPT_REPLACE;
}

/* As execvp() does, a file without "#!" is given to the shell. */
static struct command runnable(struct arena *arena, const struct command *command)
{
    if (program_inspect(arena, command->program).kind != PROGRAM_UNKNOWN ||
        access(command->program, R_OK) != 0)
        return *command;
    struct command shell = {"/bin/sh", strings_from(arena, LIST("/bin/sh", command->program)),
                            command->env};
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(arena, &shell.argv, command->argv.items[i]);
    return shell;
}

static bool restore_signal_mask(void *mask)
{
    return sigprocmask(SIG_SETMASK, mask, NULL) == 0;
}

/* A signal from the terminal reaches the wrapper by itself. */
static void pass_signals_on(const struct cancel *cancel, const struct interception *interception)
{
    struct pollfd fds[] = {{interception->done, POLLIN, 0}, {cancel->signals, POLLIN, 0}};
    while ((poll(fds, COUNT(fds), -1) >= 0 || errno == EINTR) && !fds[0].revents) {
        struct signalfd_siginfo signal;
        if (fds[1].revents && read(cancel->signals, &signal, sizeof signal) == sizeof signal &&
            signal.ssi_code != SI_KERNEL)
            kill(interception->first, (int)signal.ssi_signo);
    }
}

bool wrapper_run(struct call *call, int *status, struct error *err)
{
    struct command command = runnable(call->arena, &call->command);
    struct wrapping wrapping = {.call = call, .self = process_self(call->arena)};
    struct interception interception = {call->arena, on_execution, .context = &wrapping};
    struct process_spec spec = {.program = command.program,
                                .argv = command.argv.items,
                                .env = command.env.items,
                                .inherits = true,
                                .prepare = restore_signal_mask,
                                .context = &call->cancel.before};
    if (!wrapping.self || !intercept_start(&interception, &spec, err))
        return false;
    pass_signals_on(&call->cancel, &interception);
    *status = intercept_finish(&interception);
    /* The compiles have their own log lines. That is not enough if they were only trials. */
    if (wrapping.compiles && (wrapping.has_own_compile || wrapping.why.detail == CAUSE_LINK ||
                              wrapping.relevance < RELEVANCE_OWN_FILES))
        return true;
    if (!interception.traced)
        return DECLINE(err, CAUSE_NO_OBSERVATION,
                       "%s is a wrapper, and ptrace, which finds its compiler, is refused",
                       command.argv.items[0]);
    /* If the wrapper was asked to compile, what else it did with a compiler explains nothing. */
    const char *name = call->command.argv.items[0], *source = NULL;
    if (!wrapping.relevance)
        return DECLINE(err, CAUSE_COMPILER, "%s ran no compiler that Cubby knows", name);
    if (wrapping.relevance < RELEVANCE_OWN_FILES &&
        (wrapping.relevance == RELEVANCE_QUESTION || wrapping.why.detail == CAUSE_LINK) &&
        planning_screen(call->arena, &call->command, &source, NULL))
        return DECLINE(err, CAUSE_COMPILER,
                       "%s did not compile %s with a compiler that Cubby knows", name, source);
    *err = wrapping.why;
    return false;
}

/* The wrapper sees its compiler fail, and cleans up as it would then. */
static enum interception_answer stop_compile(void *context, struct execution *execution)
{
    struct wrapping *wrapping = context;
    if (!driver_for(wrapping->call->arena, execution->path))
        return INTERCEPT_FOLLOW;
    if (!is_compile(wrapping, execution))
        return INTERCEPT_RELEASE;
    if (!wrapping->compiles++) {
        wrapping->first = execution->command;
        wrapping->first.program = execution->path;
    }
    kill(execution->pid, SIGKILL);
    return INTERCEPT_RELEASE;
}

bool wrapper_reveal(struct call *call, struct error *err)
{
    struct command command = runnable(call->arena, &call->command);
    struct wrapping wrapping = {.call = call};
    struct interception interception = {call->arena, stop_compile, .context = &wrapping};
    struct runner runner = {.arena = call->arena, .cancel = &call->cancel};
    struct run run;
    command.env = env_with(call->arena, &command.env, NESTED_VARIABLE, "1");
    command.env = env_with(call->arena, &command.env, "CCACHE_DISABLE", "1");
    if (!run_wrapper(&runner, &command, &interception, NULL, &run, err))
        return false;
    if (!wrapping.compiles)
        return FAIL(err, ERR_UNSUPPORTED, "%s ran no compiler that Cubby knows",
                    command.argv.items[0]);
    call->command = wrapping.first;
    return true;
}
