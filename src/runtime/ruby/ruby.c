#include "runtime/ruby/ruby.h"

#include "base/text.h"
#include "runtime/ruby/ruby_attach.h"
#include "runtime/ruby/ruby_lines.h"
#include "runtime/ruby/ruby_reader.h"

#define SMALLEST_CORE (12 * KIB) /* of vm_exec_core(), which holds every instruction */
#define LARGEST_CALLER (16 * KIB)
#define TABLE_WORDS 3

/* Leaves `text` empty if the binary has no such variable. */
static void read_text(struct elf_file *file, const char *name, char *text, size_t size)
{
    struct code_reader reader = elf_file_code(file);
    struct export variable = export_find(file, name);
    text[reader.read(reader.context, variable.address, (u8 *)text, MIN(variable.size, size - 1))] =
        0;
}

/* Appends the functions that the one at `address` calls or jumps to. */
static void list_callees(struct image *image, u64 address, address_range_vec *callees)
{
    struct code_reader reader = elf_file_code(image->file);
    struct address_range own, other;
    struct instruction step;
    u8 code[LARGEST_CALLER];
    if (!image_function_range(image, address, &own) || own.end - own.start > sizeof(code))
        return;
    size_t size = reader.read(reader.context, own.start, code, own.end - own.start);
    for (size_t at = 0;
         at < size && image->file->arch->decode(code + at, size - at, own.start + at, &step);
         at += step.size)
        if (step.target && step.target != own.start &&
            image_function_range(image, step.target, &other) && other.start == step.target)
            vec_push(callees, other);
}

static bool calls_core(struct image *image, u64 address)
{
    address_range_vec callees = {0};
    bool found = false;
    list_callees(image, address, &callees);
    vec_each (callee, &callees)
        found |= callee->end - callee->start >= SMALLEST_CORE;
    vec_deinit(&callees);
    return found;
}

/*
 * vm_exec() runs frames until one finishes, by vm_exec_core() or by compiled code. Where it has no
 * symbol, it is the one callee of rb_iseq_eval() that calls so huge a function.
 */
static u64 find_loop(struct image *image)
{
    u64 loop = export_find(image->file, "rb_vm_exec").address;
    if (loop)
        return loop;
    address_range_vec callees = {0};
    list_callees(image, export_find(image->file, "rb_iseq_eval").address, &callees);
    vec_each (callee, &callees)
        if (calls_core(image, callee->start))
            loop = callee->start;
    vec_deinit(&callees);
    return loop;
}

/* The table of symbols starts out as the count of the few hundred that are built in, and zeros. */
static void list_tables(struct ruby_code *code, const struct elf_file *file)
{
    struct elf_section section = elf_file_section(file, ".data");
    Elf_Data *data = elf_section_data(section);
    u64 words[TABLE_WORDS];
    for (size_t at = 0; data && data->d_buf && at + sizeof(words) <= data->d_size;
         at += sizeof(u64)) {
        memcpy(words, (const u8 *)data->d_buf + at, sizeof(words));
        if (words[0] > 128 && words[0] < RUBY_SYMBOLS_PER_ARRAY && !words[1] && !words[2])
            vec_push(&code->tables, section.header.sh_addr + at);
    }
}

static void find_variables(struct ruby_code *code, struct elf_file *file)
{
    char platform[32];
    read_text(file, "ruby_platform", platform, sizeof(platform));
    code->mutex_size = file->header.e_machine == EM_AARCH64 && !strstr(platform, "musl") ? 48 : 40;
    code->vm = export_find(file, "ruby_current_vm_ptr");
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz)
            code->zeroed =
                (struct address_range){ALIGN_UP(segment->p_vaddr + segment->p_filesz, sizeof(u64)),
                                       ALIGN_UP(segment->p_vaddr + segment->p_memsz, sizeof(u64))};
    list_tables(code, file);
}

static struct interpreter_code *detect(struct image *image)
{
    struct ruby_code *code = xzalloc(1, sizeof(*code));
    code->base.interpreter = &interpreter_ruby;
    read_text(image->file, "ruby_version", code->base.version, sizeof(code->base.version));
    char *rest;
    unsigned major = (unsigned)strtoul(code->base.version, &rest, 10);
    if (*rest == '.')
        code->layout = ruby_layout_find(major, (unsigned)strtoul(rest + 1, NULL, 10));
    if (!code->layout || !image->file->arch)
        return &code->base;
    find_variables(code, image->file);
    function_add_parts(image, find_loop(image), &code->base.loops);
    code->base.is_known = code->tables.count && code->base.loops.count;
    return &code->base;
}

static void destroy(struct interpreter_code *base)
{
    struct ruby_code *code = (struct ruby_code *)base;
    vec_deinit(&base->loops);
    vec_deinit(&code->tables);
    free(code);
}

/* A label such as "block (2 levels) in each" ends with that of the method or file that it is in. */
static void spell(UNUSED const struct interpreted_process *process,
                  const struct read_function *function, struct function_texts texts, buffer *name)
{
    const char *last = texts.name;
    for (const char *in; (in = strstr(last, " in "));)
        last = in + strlen(" in ");
    buffer_put(name, texts.name, (size_t)(last - texts.name));
    /* "<=>" is a method and "<main>" is not. A class that has no name has one like "#<Class:0x10>".
     */
    bool is_method = last[0] != '<' || !last[1] || strchr("<=", last[1]);
    if (is_method && texts.scope[0] && texts.scope[0] != '#')
        buffer_printf(name, "%s%c", texts.scope, function->flags & RUBY_IS_SINGLETON ? '.' : '#');
    buffer_text(name, last);
}

static bool waits_for_lock(const struct read_stack *stack, const char *callee)
{
    return stack->state & RUBY_CANNOT_BE_WOKEN && strstr(callee, "pthread_cond_") &&
           strstr(callee, "wait");
}

const struct interpreter interpreter_ruby = {
    .language = LANGUAGE_RUBY,
    .symbol = "ruby_init",
    .versions = "3.0 to 4.0",
    .detect = detect,
    .destroy = destroy,
    .attach = ruby_attach,
    .reader = {ruby_seek, ruby_step, ruby_describe, ruby_locate},
    .spell = spell,
    .read_lines = ruby_read_lines,
    .waits_for_lock = waits_for_lock,
};
