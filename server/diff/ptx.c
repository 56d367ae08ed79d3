#include "server/diff/ptx.h"

#include "common/table.h"
#include "common/text.h"
#include "server/diff/fields.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEAD_SIZE = 1024,
    LONGEST_LINE = 400, /* Of those that may be left out, and of a value. */
    WIDEST_VECTOR = 4,
    MOST_NAMES = 1 << 21,
    MOST_WORK = 1 << 28, /* Branches looked at, in one file. */
};

/* A register or a label. */
struct name {
    unsigned writes;
    size_t label_line;
    const char *value; /* What stands for it in the digest. NULL until it is met. */
    /* For a constant: the first line that can be reached without passing it, and its own place. */
    size_t sure_until, place;
};

struct branch {
    size_t line;
    const struct name *target;
};

struct function {
    struct arena arena;
    struct table names;
    VEC(struct branch) branches;
    struct hasher hasher;
    size_t *work;
    size_t line, kept, numbered; /* The line being read, and how many lines and registers count. */
    size_t sure_until;           /* For constants in this block, or 0 if it is not yet known. */
    int depth;
    struct bytes mask; /* The line before, if it says which of a load's bytes are used. */
};

static void function_release(struct function *function)
{
    table_release(&function->names);
    arena_release(&function->arena);
}

static bool take(struct bytes *text, const char *prefix)
{
    if (!starts_with(*text, prefix))
        return false;
    *text = slice_after(*text, strlen(prefix));
    return true;
}

static struct bytes take_word(struct bytes *text)
{
    size_t size = 0;
    while (size < text->size && (text_is_word_char(text->data[size]) || text->data[size] == '%' ||
                                 text->data[size] == '$'))
        size++;
    *text = slice_after(*text, size);
    return (struct bytes){text->data - size, size};
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* A decimal without a leading zero, which would make it octal. */
static bool take_number(struct bytes *text, int64_t *number)
{
    bool negative = take(text, "-");
    struct bytes word = take_word(text);
    if (!word.size || word.size > 12 || (word.size > 1 && word.data[0] == '0'))
        return false;
    *number = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!is_digit(word.data[i]))
            return false;
        *number = *number * 10 + (negative ? -1 : 1) * (word.data[i] - '0');
    }
    return true;
}

/* The length of "%rd" in "%rd12". 0 for any other word, special registers included. */
static size_t register_class(struct bytes word)
{
    size_t length = word.size;
    while (length && is_digit(word.data[length - 1]))
        length--;
    for (const char *const *start = LIST("%r", "%rd", "%rs", "%f", "%fd", "%p", "%h", "%hh");
         length < word.size && *start; start++)
        if (bytes_equal((struct bytes){word.data, length}, bytes_of(*start)))
            return length;
    return 0;
}

static struct name *name_of(struct function *function, struct bytes word)
{
    struct name *name = table_get(&function->names, word);
    if (!name)
        table_put(&function->names, word, name = NEW(&function->arena, struct name));
    return name;
}

/* Counts a write for each register in a statement's first operand, unless that is an address. Any
 * mention of a word that turns out to be a label counts as a branch to it. */
static void survey_line(struct function *function, struct bytes line, size_t number)
{
    bool first_operand = true, has_opcode = false, in_list = false, in_address = false;
    while (line.size && function->names.count + function->branches.count < MOST_NAMES) {
        bool dotted = take(&line, ".");
        struct bytes word = take_word(&line);
        if (register_class(word))
            name_of(function, word)->writes += first_operand && !in_address;
        else if (word.size && !dotted && take(&line, ":"))
            name_of(function, word)->label_line = number;
        else if (word.size && !dotted && has_opcode && !is_digit(*word.data) && *word.data != '%')
            PUSH(&function->arena, &function->branches,
                 (struct branch){number, name_of(function, word)});
        else
            has_opcode |= word.size > 0;
        if (word.size || dotted)
            continue;
        char sign = *line.data;
        line = slice_after(line, 1);
        in_list = sign == '{' ? has_opcode : in_list && sign != '}';
        in_address = sign == '[' || (in_address && sign != ']');
        first_operand = sign == ';' || (first_operand && (sign != ',' || in_list));
        has_opcode &= sign != ';';
    }
}

/* The first later line that a branch can reach without passing the present one. */
static size_t first_bypassing_line(struct function *function)
{
    size_t here = function->line, first = SIZE_MAX;
    for (size_t before = 0; before != first;) {
        before = first;
        if ((*function->work += function->branches.count) > MOST_WORK)
            return here;
        EACH (branch, &function->branches) {
            size_t target = branch->target->label_line;
            if (target > here && target < first && (branch->line < here || branch->line >= first))
                first = target;
        }
    }
    return first;
}

/* A register that gets its only value here, and that nothing has used yet. Otherwise NULL. */
static struct name *take_fresh_register(struct function *function, struct bytes *text)
{
    struct bytes word = take_word(text);
    struct name *name = register_class(word) ? name_of(function, word) : NULL;
    return name && name->writes == 1 && !name->value ? name : NULL;
}

/* mov.u32 %r7, 8; */
static bool read_constant(struct function *function, struct bytes line)
{
    if (!take(&line, "\tmov."))
        return false;
    struct bytes type = take_word(&line);
    struct name *name = take(&line, " \t") ? take_fresh_register(function, &line) : NULL;
    if (!name || !take(&line, ", "))
        return false;
    const char *sign = take(&line, "-") ? "-" : "";
    struct bytes number = take_word(&line);
    if (!number.size || !is_digit(*number.data) || !bytes_equal(line, bytes_of(";\n")))
        return false;
    if (!function->sure_until)
        function->sure_until = first_bypassing_line(function);
    name->value = arena_printf(&function->arena, "%.*s %s%.*s", (int)type.size, type.data, sign,
                               (int)number.size, number.data);
    name->sure_until = function->sure_until;
    name->place = function->kept;
    return true;
}

static const char *take_one_of(struct bytes *text, const char *const *choices)
{
    while (*choices && !take(text, *choices))
        choices++;
    return *choices;
}

/* [%r3+16]; */
static const char *take_address(struct function *function, struct bytes line, int64_t *offset)
{
    struct bytes base = take(&line, ", [") ? take_word(&line) : (struct bytes){0};
    if (!base.size || (take(&line, "+") && !take_number(&line, offset)) ||
        !bytes_equal(line, bytes_of("];\n")))
        return NULL;
    if (!register_class(base))
        return arena_printf(&function->arena, "'%.*s", (int)base.size, base.data);
    const struct name *name = name_of(function, base);
    return name->value && !name->sure_until && strlen(name->value) < LONGEST_LINE ? name->value
                                                                                  : NULL;
}

static bool read_mask(struct bytes line, int64_t *mask)
{
    return take(&line, "\t.pragma \"used_bytes_mask ") && take_number(&line, mask) &&
           bytes_equal(line, bytes_of("\";\n"));
}

/* ld.shared.v2.u32 {%r8, %r9}, [%r3+16]; */
static bool read_load(struct function *function, struct bytes line)
{
    const char *space = take_one_of(&line, LIST("\tld.shared.", "\tld.global.nc.", "\tld.global.",
                                                "\tld.const.", "\tld.local."));
    int64_t count = take(&line, "v2.") ? 2 : take(&line, "v4.") ? WIDEST_VECTOR : 1;
    const char *kind = take_one_of(&line, LIST("u", "s", "b", "f"));
    int64_t bits = 0, offset = 0, mask = -1;
    if (!space || !kind || !take_number(&line, &bits) || bits < 8 || bits > 64 ||
        !take(&line, count > 1 ? " \t{" : " \t"))
        return false;
    struct name *names[WIDEST_VECTOR] = {0};
    for (int64_t i = 0; i < count; i++)
        if ((i && !take(&line, ", ")) || !(names[i] = take_fresh_register(function, &line)))
            return false;
    const char *base =
        count == 1 || take(&line, "}") ? take_address(function, line, &offset) : NULL;
    if (!base || (function->mask.size && !read_mask(function->mask, &mask)))
        return false;
    int64_t size = bits / 8, whole = (INT64_C(1) << size) - 1;
    for (int64_t i = 0; i < count; i++)
        names[i]->value =
            arena_printf(&function->arena, "%zu%s%s%" PRId64 " %" PRIx64 " [%s %" PRId64 "]",
                         function->kept, space, kind, bits,
                         (uint64_t)mask >> (i * size) & (uint64_t)whole, base, offset + i * size);
    function->mask = (struct bytes){0};
    return true;
}

static void add_register(struct function *function, struct bytes word)
{
    struct name *name = name_of(function, word);
    if (!name->value)
        name->value = arena_printf(&function->arena, "#%zu", function->numbered++);
    /* A constant that may not have been set on the way here counts with its place. */
    size_t place = name->sure_until && function->line >= name->sure_until ? name->place : SIZE_MAX;
    hasher_add(&function->hasher, word.data, register_class(word));
    hasher_add(&function->hasher, "", 1);
    hasher_add(&function->hasher, name->value, strlen(name->value) + 1);
    hasher_add(&function->hasher, &place, sizeof place);
}

static void keep_line(struct function *function, struct bytes line)
{
    const char *unhashed = line.data;
    bool in_string = false;
    function->kept++;
    if (memchr(line.data, ':', line.size) || bytes_contain(line, "br"))
        function->sure_until = 0;
    while (line.size) {
        struct bytes word = take_word(&line);
        if (!word.size) {
            in_string ^= *line.data == '"';
            function->depth += (*line.data == '{') - (*line.data == '}');
            line = slice_after(line, 1);
        } else if (!in_string && register_class(word)) {
            hasher_add(&function->hasher, unhashed, (size_t)(word.data - unhashed));
            add_register(function, word);
            unhashed = line.data;
        }
    }
    hasher_add(&function->hasher, unhashed, (size_t)(line.data - unhashed));
}

/* .reg .b32 %r<7964>; */
static bool read_declaration(struct function *function, struct bytes line)
{
    struct bytes rest = line;
    int64_t count = 0;
    if (!take(&rest, "\t.reg .") || !take_word(&rest).size || !take(&rest, " \t") ||
        !take_word(&rest).size || !take(&rest, "<"))
        return false;
    line.size -= rest.size;
    if (!take_number(&rest, &count) || !bytes_equal(rest, bytes_of(">;\n")))
        return false;
    keep_line(function, line);
    return true;
}

static bool is_line_information(struct bytes line)
{
    int64_t number = 0;
    if (!take(&line, "\t.loc\t") || !take_number(&line, &number) || !take(&line, " ") ||
        !take_number(&line, &number) || !take(&line, " ") || !take_number(&line, &number))
        return false;
    if (take(&line, ", function_name ") && take_word(&line).size && take(&line, ", inlined_at"))
        for (int i = 0; i < 3; i++)
            if (!take(&line, " ") || !take_number(&line, &number))
                return false;
    return bytes_equal(line, bytes_of("\n"));
}

static void read_line(struct function *function, struct bytes line)
{
    int64_t mask = 0;
    /* Inner scopes come from inline assembly, which may declare registers of the same names. */
    bool plain = !function->depth && line.size < LONGEST_LINE;
    if (plain && (is_line_information(line) || read_load(function, line)))
        return;
    if (function->mask.size)
        keep_line(function, function->mask);
    function->mask = plain && read_mask(line, &mask) ? line : (struct bytes){0};
    if (!function->mask.size &&
        !(plain && (read_constant(function, line) || read_declaration(function, line))))
        keep_line(function, line);
}

static struct digest digest_of_body(struct bytes body, size_t *work)
{
    AUTO(function) function = {.work = work};
    struct bytes rest = body, line;
    for (size_t number = 1; bytes_next_line(&rest, &line); number++)
        survey_line(&function, line, number);
    /* A comment of several lines could hide a line that is taken for a statement. */
    if (function.names.count + function.branches.count >= MOST_NAMES || bytes_contain(body, "/*"))
        return digest_of(body);
    hasher_start(&function.hasher);
    hasher_add(&function.hasher, "", 1);
    for (rest = body, function.line = 1; bytes_next_line(&rest, &line); function.line++)
        read_line(&function, line);
    if (function.mask.size)
        keep_line(&function, function.mask);
    return hasher_finish(&function.hasher);
}

/* Where the brace that closes a function stands, or else the end of the text. */
static const char *end_of_body(struct bytes rest)
{
    int depth = 0;
    for (struct bytes line; bytes_next_line(&rest, &line);) {
        if (!depth && bytes_equal(line, bytes_of("}\n")))
            return line.data;
        for (size_t i = 0; i < line.size; i++)
            depth += (line.data[i] == '{') - (line.data[i] == '}');
    }
    return rest.data;
}

struct digests ptx_digests(struct arena *arena, struct bytes text)
{
    struct digests digests = {0};
    struct bytes head = {text.data, text.size < HEAD_SIZE ? text.size : HEAD_SIZE};
    if (!bytes_contain(head, "\n.version ") || !bytes_contain(head, "\n.target ") ||
        memchr(text.data, '\0', text.size))
        return digests;
    struct hasher outside;
    size_t work = 0;
    hasher_start(&outside);
    for (struct bytes line; bytes_next_line(&text, &line);) {
        hasher_add(&outside, line.data, line.size);
        if (!bytes_equal(line, bytes_of("{\n")) || digests.count == MOST_NAMES)
            continue;
        struct bytes body = {text.data, (size_t)(end_of_body(text) - text.data)};
        PUSH(arena, &digests, digest_of_body(body, &work));
        text = slice_after(text, body.size);
    }
    PUSH(arena, &digests, hasher_finish(&outside));
    /* The sizes are those of the texts, which may differ. */
    EACH (digest, &digests)
        digest->size = 0;
    return digests;
}
