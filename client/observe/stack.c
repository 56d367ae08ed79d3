#include "client/observe/stack.h"

#include "client/observe/memory.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    PAGE = 4096,   /* Or a part of one. */
    RED_ZONE = 512 /* A function may use this much below the stack pointer. */
};

struct stack {
    uint64_t top;
    struct buf copy;
    size_t next; /* The offset of the next word. */
};

static void stack_release(struct stack *stack)
{
    buf_release(&stack->copy);
}

static uint64_t take_word(struct stack *stack)
{
    uint64_t word = 0;
    if (stack->next + sizeof word <= stack->copy.size)
        memcpy(&word, stack->copy.data + stack->next, sizeof word);
    stack->next += sizeof word;
    return word;
}

static const char *text_at(struct arena *arena, const struct stack *stack, uint64_t address)
{
    return address - stack->top < stack->copy.size
               ? arena_strdup(arena, stack->copy.data + (address - stack->top))
               : NULL;
}

static struct strings take_list(struct arena *arena, struct stack *stack)
{
    struct strings list = {0};
    for (const char *text; (text = text_at(arena, stack, take_word(stack)));)
        strings_push(arena, &list, text);
    return list;
}

static bool copy_up_to(struct stack *stack, pid_t pid, uint64_t address)
{
    while (stack->top + stack->copy.size <= address) {
        uint64_t from = stack->top + stack->copy.size;
        size_t size = (size_t)(address / PAGE * PAGE + PAGE - from);
        if (!memory_read(pid, from, buf_reserve(&stack->copy, size), size))
            return false;
        buf_commit(&stack->copy, size);
    }
    return true;
}

/* The words are the number of arguments, two lists of pointers, and the auxiliary vector. Of the
 * texts above them, the path is the last. */
static uint64_t find_path(struct stack *stack, pid_t pid)
{
    stack->next = sizeof(uint64_t);
    for (int lists = 0; copy_up_to(stack, pid, stack->top + stack->next + sizeof(uint64_t));) {
        uint64_t word = take_word(stack);
        if (lists < 2) {
            lists += !word;
            continue;
        }
        uint64_t value = take_word(stack);
        if (word == AT_EXECFN || word == AT_NULL)
            return value;
    }
    return 0;
}

bool stack_read_command(struct arena *arena, pid_t pid, uint64_t top, struct command *command)
{
    AUTO(stack) stack = {.top = top};
    uint64_t path = find_path(&stack, pid);
    if (path < top || !copy_up_to(&stack, pid, path) ||
        (!memchr(stack.copy.data + (path - top), 0, stack.copy.size - (path - top)) &&
         !copy_up_to(&stack, pid, path + PAGE)))
        return false;
    stack.next = sizeof(uint64_t);
    command->program = text_at(arena, &stack, path);
    command->argv = take_list(arena, &stack);
    command->env = take_list(arena, &stack);
    return command->argv.count;
}

/* Appends the texts, and fills in the pointers to them that start at `offset`. */
static void add_texts(struct buf *block, uint64_t start, size_t offset, const struct strings *list)
{
    EACH (text, list) {
        uint64_t address = start + block->size;
        memcpy(block->data + offset, &address, sizeof address);
        offset += sizeof address;
        buf_add(block, *text, strlen(*text) + 1);
    }
}

static size_t size_of(const struct strings *list)
{
    size_t size = sizeof(uint64_t);
    EACH (text, list)
        size += sizeof(uint64_t) + strlen(*text) + 1;
    return size;
}

bool stack_write_command(pid_t pid, uint64_t top, const struct command *command, uint64_t args[3])
{
    size_t variables = (command->argv.count + 1) * sizeof(uint64_t),
           texts = variables + (command->env.count + 1) * sizeof(uint64_t),
           size = size_of(&command->argv) + size_of(&command->env) + strlen(command->program) + 1;
    uint64_t start = (top - RED_ZONE - size) / sizeof(uint64_t) * sizeof(uint64_t);
    AUTO(buf) block = {0};
    memset(buf_reserve(&block, texts), 0, texts);
    buf_commit(&block, texts);
    buf_add(&block, command->program, strlen(command->program) + 1);
    add_texts(&block, start, 0, &command->argv);
    add_texts(&block, start, variables, &command->env);
    args[0] = start + texts;
    args[1] = start;
    args[2] = start + variables;
    /* Word by word is slow, but works wherever ptrace does, and it alone grows the stack. */
    for (size_t at = 0; at < block.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, block.data + at,
               block.size - at < sizeof word ? block.size - at : sizeof word);
        if (ptrace(PTRACE_POKEDATA, pid, start + at, word) != 0)
            return false;
    }
    return true;
}
