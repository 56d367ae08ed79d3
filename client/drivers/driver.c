#include "client/drivers/driver.h"

#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A wrapper often has a compiler's name, and is always far smaller than this. */
enum {
    LARGEST_WRAPPER = 8 << 20
};

static bool has_signature(const char *path, const char *const *signatures)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size;
    if (size > LARGEST_WRAPPER)
        return true;
    char *contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (contents == MAP_FAILED)
        return false;
    bool found = bytes_contain_any((struct bytes){contents, size}, signatures);
    munmap(contents, size);
    return found;
}

const struct driver *driver_for(struct arena *arena, const char *program)
{
    const char *real = file_real_path(arena, program);
    if (!real)
        return NULL;
    struct program kind = program_inspect(arena, real);
    for (const struct driver *const *row = drivers; *row; row++) {
        const struct driver *driver = *row;
        bool own_script = kind.kind == PROGRAM_SCRIPT && driver->script_name &&
                          text_starts(path_base(real), driver->script_name) &&
                          strstr(kind.first_line, driver->script_language);
        if ((kind.kind == PROGRAM_ELF || own_script) &&
            text_matches(path_base(real), driver->names) && has_signature(real, driver->signatures))
            return driver;
    }
    return NULL;
}

static bool is_program_of(const void *context, const char *path)
{
    const struct driver *driver = context;
    AUTO(arena) arena = {0};
    /* Another cache steps aside, as observer_command() tells it to. */
    bool named = (driver->programs && text_matches(path_base(path), driver->programs)) ||
                 (driver->plans_wrappers && call_is_cache(&arena, path));
    for (size_t i = 0; i < COUNT(driver->hosts) && driver->hosts[i]; i++) {
        named |= text_matches(path_base(path), driver->hosts[i]->programs);
        if (!named && driver_for(&arena, path) == driver->hosts[i])
            return true;
    }
    return named && program_inspect(&arena, path).kind == PROGRAM_ELF;
}

struct expected driver_expected(const struct driver *driver)
{
    return driver ? (struct expected){is_program_of, driver, driver->idle_clock_readers}
                  : (struct expected){0};
}

static bool is_program_of_step(const void *context, const char *path)
{
    const struct step *step = context;
    return step_has_tool(step, path) ||
           ((step->traits.opaque || step->driver->steps_start_programs) &&
            is_program_of(step->driver, path));
}

struct expected driver_expected_of_step(const struct step *step)
{
    return (struct expected){is_program_of_step, step, step->driver->idle_clock_readers};
}

bool driver_says_killed(struct bytes messages)
{
    for (const struct driver *const *driver = drivers; *driver; driver++)
        if ((*driver)->killed_messages && bytes_contain_any(messages, (*driver)->killed_messages))
            return true;
    return false;
}
