#include "runtime/php/php.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/php/php_build.h"
#include "runtime/php/php_reader.h"

struct php_code {
    struct interpreter_code base;
    struct export globals, frameless;
    struct php_setup setup; /* with the binary's addresses */
};

/* Only gcc can reserve a register. Without that, 8.5 passes the op on as an argument. */
static enum php_op_place find_op_place(const struct elf_file *file, u32 version)
{
    u32 vm = php_build_vm(file);
    if (vm == PHP_VM_HYBRID)
        return PHP_OP_IN_REGISTER;
    return vm == PHP_VM_CALL && version < 805 ? PHP_OP_IN_FRAME : PHP_OP_HIDDEN;
}

static void find_code(const struct elf_file *file, u64 loop, struct php_setup *setup)
{
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && loop - segment->p_vaddr < segment->p_memsz) {
            setup->code_start = segment->p_vaddr;
            setup->code_end = segment->p_vaddr + segment->p_memsz;
        }
}

static void learn(struct php_code *code, struct image *image, const struct php_layout *layout)
{
    const struct elf_file *file = image->file;
    u64 loop = export_find(file, "execute_ex").address;
    code->frameless = export_find(file, "zend_flf_functions");
    code->setup = (struct php_setup){
        .op_place = (u8)find_op_place(file, layout->version),
        .is_embedded =
            !elf_file_segment(file, PT_INTERP) || export_find(file, "php_embed_init").address,
        .layout = *layout,
    };
    find_code(file, loop, &code->setup);
    function_add_parts(image, loop, &code->base.loops);
    code->base.jumps_to_jit_code = code->setup.op_place == PHP_OP_IN_REGISTER;
    code->base.is_known = true;
}

static struct interpreter_code *detect(struct image *image)
{
    struct php_build build;
    if (!php_build_read(image->file, &build))
        return NULL;
    struct php_code *code = xzalloc(1, sizeof(*code));
    code->base.interpreter = &interpreter_php;
    code->globals = export_find(image->file, "executor_globals");
    snprintf(code->base.version, sizeof(code->base.version), "%.13s%s%s", build.text,
             build.is_threaded ? " ZTS" : "", build.is_debug ? " debug" : "");
    const struct php_layout *layout = php_layout_find(build.version);
    if (layout && layout->api == build.api && !build.is_threaded && !build.is_debug &&
        code->globals.address && image->file->arch)
        learn(code, image, layout);
    return &code->base;
}

static void destroy(struct interpreter_code *code)
{
    vec_deinit(&code->loops);
    vec_deinit(&code->builtins);
    free(code);
}

static bool attach(const struct interpreter_code *base, u64 bias, struct code_reader memory,
                   void *own)
{
    const struct php_code *code = (const struct php_code *)base;
    struct php_setup *setup = own;
    *setup = code->setup;
    setup->code_start += bias;
    setup->code_end += bias;
    setup->globals = export_locate(code->globals, bias, memory);
    setup->frameless = export_locate(code->frameless, bias, memory);
    return setup->globals && (setup->frameless || !code->frameless.address);
}

/* A closure's name has its namespace, or from 8.4 its whole place, which file and line tell. */
static void spell_function(struct function_texts texts, buffer *name)
{
    const char *closure = strstr(texts.name, "{closure");
    if (*texts.scope) {
        buffer_text(name, texts.scope);
        buffer_text(name, "::");
    }
    buffer_text(name, closure ? "{closure}" : texts.name);
}

static void spell(UNUSED const struct interpreted_process *process,
                  const struct read_function *function, struct function_texts texts, buffer *name)
{
    if (function->flags & PHP_IS_FILE)
        buffer_text(name, "{main}");
    else if (function->flags & PHP_IS_EVAL)
        buffer_text(name, "{eval}");
    else
        spell_function(texts, name);
}

const struct interpreter interpreter_php = {
    .language = LANGUAGE_PHP,
    .symbol = "execute_ex",
    .versions = "7.4 to 8.5, without ZTS",
    .detect = detect,
    .destroy = destroy,
    .attach = attach,
    .reader = {php_seek, php_step, php_describe, php_locate},
    .spell = spell,
};
