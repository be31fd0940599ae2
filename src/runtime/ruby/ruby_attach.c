#include "runtime/ruby/ruby_attach.h"

#include "runtime/ruby/ruby_values.h"

#define LARGEST_SEARCH MIB /* among a binary's variables */
#define LARGEST_RACTOR (2 * KIB)

static bool symbol_is(struct code_reader memory, const struct ruby_setup *setup, u64 entry,
                      const char *name)
{
    return ruby_string_is(memory, &setup->layout, memory_word(memory, entry), name);
}

/* Of a symbol that Ruby makes as it starts, at or after `first`; or 0. */
static u32 find_serial(struct code_reader memory, const struct ruby_setup *setup, const char *name,
                       u32 first, u32 end)
{
    u64 arrays = ruby_array_items(memory, memory_word(memory, setup->symbols)),
        entries = arrays ? ruby_array_items(memory, memory_word(memory, arrays)) : 0;
    for (u32 serial = first; entries && serial < end; serial++)
        if (symbol_is(memory, setup, entries + 2 * sizeof(u64) * serial, name))
            return serial;
    return 0;
}

/* An operator of one character has that as its serial. The words come after the operators. */
static bool find_symbols(const struct ruby_code *code, u64 bias, struct code_reader memory,
                         struct ruby_setup *setup)
{
    vec_each (table, &code->tables) {
        setup->symbols = *table + bias + RUBY_SYMBOLS_IDS;
        if (!find_serial(memory, setup, "+", '+', '+' + 1))
            continue;
        setup->missing_serial =
            find_serial(memory, setup, "method_missing", 128, RUBY_SYMBOLS_PER_ARRAY);
        if (setup->layout.class_path)
            return setup->missing_serial;
        setup->path_serial =
            find_serial(memory, setup, "__classpath__", 128, RUBY_SYMBOLS_PER_ARRAY);
        setup->attached_serial =
            find_serial(memory, setup, "__attached__", 128, RUBY_SYMBOLS_PER_ARRAY);
        return setup->missing_serial && setup->path_serial && setup->attached_serial;
    }
    return false;
}

static bool is_vm(struct code_reader memory, u64 vm)
{
    u64 thread = ruby_is_object(vm) ? memory_word(memory, vm + RUBY_VM_MAIN_THREAD) : 0;
    return ruby_is_object(thread) && memory_word(memory, thread + RUBY_THREAD_VM) == vm &&
           memory_word(memory, memory_word(memory, vm + RUBY_VM_RACTORS) + RUBY_LINK_PREVIOUS) ==
               vm + RUBY_VM_RACTORS;
}

static u64 find_vm(const struct ruby_code *code, u64 bias, struct code_reader memory)
{
    if (code->vm.address) {
        u64 vm = memory_word(memory, export_locate(code->vm, bias, memory));
        return is_vm(memory, vm) ? vm : 0;
    }
    size_t size = MIN(code->zeroed.end - code->zeroed.start, LARGEST_SEARCH);
    AUTO_FREE u64 *words = xalloc(size + 1);
    size = memory.read(memory.context, code->zeroed.start + bias, (u8 *)words, size);
    /* The linker takes files in order, and vm.c is among the last. */
    for (size_t i = size / sizeof(u64); i-- > 0;)
        if (is_vm(memory, words[i]))
            return words[i];
    return 0;
}

/* The main ractor and the main thread are each the first in their ring. */
static bool measure_ractor(struct code_reader memory, u64 thread, struct ruby_setup *setup)
{
    u64 ractor = memory_word(memory, thread + RUBY_THREAD_RACTOR),
        link = memory_word(memory, setup->vm + RUBY_VM_RACTORS) - ractor,
        threads = memory_word(memory, thread + RUBY_LINK_PREVIOUS) - ractor;
    setup->ractor_link = (u16)link;
    setup->ractor_threads = (u16)threads;
    return threads < link && link < LARGEST_RACTOR;
}

static bool is_hidden_array(struct code_reader memory, u64 value)
{
    u64 words[RUBY_OBJECT_SIZE / sizeof(u64)];
    return ruby_read_object(memory, value, words) == RUBY_ARRAY &&
           !words[RUBY_OBJECT_CLASS / sizeof(u64)];
}

/* The function that wakes a thread follows its two arrays of interrupts, and a mutex. */
static bool measure_thread(const struct ruby_code *code, struct code_reader memory, u64 thread,
                           struct ruby_setup *setup)
{
    u64 after = 2 * sizeof(u64) + code->mutex_size;
    for (u64 at = setup->layout.thread_context; at + after < READING_OBJECT_SIZE; at += sizeof(u64))
        if (is_hidden_array(memory, memory_word(memory, thread + at)) &&
            is_hidden_array(memory, memory_word(memory, thread + at + sizeof(u64)))) {
            setup->thread_unblock = (u16)(at + after);
            return true;
        }
    return false;
}

/* The VM points to the array of shapes, and then to the root, which is the first of them. */
static bool find_shapes(struct code_reader memory, struct ruby_setup *setup)
{
    u64 words[KIB / sizeof(u64)];
    if (!memory_read_all(memory, setup->vm, words, sizeof(words)))
        return false;
    for (size_t i = 1; i < ARRAY_SIZE(words) && !setup->shapes; i++)
        if (words[i] == words[i - 1] && words[i] - setup->vm > sizeof(words) &&
            (u32)memory_word(memory, words[i] + RUBY_SHAPE_PARENT) == UINT32_MAX)
            setup->shapes = words[i];
    return setup->shapes;
}

static bool context_fits(struct code_reader memory, u64 thread, const struct ruby_layout *layout)
{
    u64 context = memory_word(memory, thread + layout->thread_context),
        machine = context + layout->context_machine,
        size = memory_word(memory, machine + RUBY_MACHINE_SIZE),
        end = memory_word(memory, context + RUBY_CONTEXT_STACK) +
              memory_word(memory, context + RUBY_CONTEXT_STACK_WORDS) * sizeof(u64);
    return memory_word(memory, context + layout->context_thread) == thread && size >= 4 * KIB &&
           size < memory_word(memory, machine + RUBY_MACHINE_START) &&
           (end - memory_word(memory, context + RUBY_CONTEXT_FRAME)) % layout->frame_size == 0;
}

bool ruby_attach(const struct interpreter_code *base, u64 bias, struct code_reader memory,
                 void *own)
{
    const struct ruby_code *code = (const struct ruby_code *)base;
    struct ruby_setup *setup = own;
    setup->layout = *code->layout;
    if (!find_symbols(code, bias, memory, setup))
        return false;
    setup->vm = find_vm(code, bias, memory);
    u64 thread = memory_word(memory, setup->vm + RUBY_VM_MAIN_THREAD);
    return setup->vm && measure_thread(code, memory, thread, setup) &&
           measure_ractor(memory, thread, setup) && context_fits(memory, thread, code->layout) &&
           (code->layout->version != 302 || find_shapes(memory, setup));
}
