#include "pipeline/inject/injection.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "formats/inject/function_elf.h"
#include "machine/functions.h"
#include "pipeline/inject/sampled_code.h"

#define LARGEST_FUNCTION (16 * MIB)

struct generated {
    struct {
        u64 start, time;
        u32 module, order;
    } key;
    struct module *module;
    struct symbol symbol; /* a script's reaches only to its last sampled line */
    i32 pid;              /* the first to run it */
    struct record_mmap map;
};

/* A function as a process has it mapped. A real mapping of JIT memory may cover it again. */
struct mapping {
    struct {
        u32 function;
        i32 pid;
        u64 birth;
    } key;
    const struct module *program;
    u32 epoch;
};

struct injection {
    struct replay *replay;
    struct amendments *amendments;
    TABLE(struct generated) functions;
    TABLE(struct mapping) mappings;
    u32_vec functions_of_maps;
};

static void map_function(struct injection *injection, const struct thread *thread,
                         const struct record *sample, const struct generated *function)
{
    bool is_new;
    struct mapping wanted = {
        .key = {table_id(&injection->functions, function), sample->pid, thread->process->birth}};
    struct mapping *mapping = table_add(&injection->mappings, wanted.key, &is_new);
    if (!is_new && mapping->epoch == function->module->code_epoch &&
        mapping->program == thread->process->program)
        return;
    mapping->epoch = function->module->code_epoch;
    mapping->program = thread->process->program;
    vec_push(&injection->functions_of_maps, wanted.key.function);
    vec_push(&injection->amendments->maps,
             (struct record){.type = PERF_RECORD_MMAP2,
                             .misc = PERF_RECORD_MISC_USER,
                             .event = sample->event,
                             .id = sample->id,
                             .time = sample->time - (sample->time > 1),
                             .pid = sample->pid,
                             .tid = sample->tid,
                             .cpu = sample->cpu});
}

static void visit(void *context, const struct thread *thread, const struct record *sample,
                  const struct location *location)
{
    struct injection *injection = context;
    struct module *module = location->module;
    struct symbol symbol;
    bool is_script = module->key.kind == MODULE_INTERPRETED, is_new;
    if ((module->key.kind != MODULE_JIT && !is_script) ||
        !module_symbol(module, location->key.offset, sample->time, &symbol) || symbol.made_up ||
        symbol.is_doubtful || symbol.size > LARGEST_FUNCTION)
        return;
    struct generated wanted = {.key = {symbol.start, symbol.time, module->id, symbol.order}};
    struct generated *function = table_add(&injection->functions, wanted.key, &is_new);
    if (is_new) {
        symbol.name = strpool_add(&injection->replay->recording.strings, symbol.name);
        symbol.size = is_script ? 0 : symbol.size;
        *function = (struct generated){function->key, module, symbol, sample->pid, {0}};
    }
    function->symbol.size = MAX(function->symbol.size, location->key.offset - symbol.start + 1);
    map_function(injection, thread, sample, function);
}

/* Code that the runtime has not shown is zeros. */
static void describe(struct function_elf *elf, const struct generated *function)
{
    const struct symbol *symbol = &function->symbol;
    source_frames frames = {0};
    elf->tables = name_table_find_unwind_tables(function->module->names, symbol);
    buffer_fill(&elf->code, 0, symbol->size);
    if (!module_code(function->module, symbol, elf->code.items))
        memset(elf->code.items, 0, symbol->size);
    for (u64 offset = 0; offset < symbol->size; offset++) {
        frames.count = 0;
        module_source(function->module, symbol->start + offset, symbol->time, &frames);
        struct function_line line = {.offset = offset};
        if (frames.count && vec_last(&frames)->line)
            line = (struct function_line){offset, vec_last(&frames)->file, vec_last(&frames)->line};
        if (!offset || line.file != vec_last(&elf->lines)->file ||
            line.line != vec_last(&elf->lines)->line)
            vec_push(&elf->lines, line);
    }
    vec_deinit(&frames);
}

/* A name that is there is replaced, and not followed: the folder may be one that all write to. */
static struct error *write_file(const char *path, const buffer *bytes, struct stat *status)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0 && file_write_all(fd, bytes->items, bytes->count) && fstat(fd, status) == 0)
        return NULL;
    return error_remedy(error_new("cannot write %s: %s", path, strerror(errno)),
                        "The functions go beside the recording that -o names.");
}

static struct error *write_function(struct injection *injection, struct generated *function,
                                    const char *folder)
{
    struct replay *replay = injection->replay;
    struct function_elf elf = {.machine = replay->arch ? replay->arch->elf_machine : EM_NONE,
                               .name = function->symbol.name};
    AUTO_BUFFER bytes = {0};
    describe(&elf, function);
    struct build_id id = function_elf_write(&bytes, &elf);
    buffer_deinit(&elf.code);
    vec_deinit(&elf.lines);
    const char *path = strpool_printf(&replay->recording.strings, "%s/jitted-%d-%u.so", folder,
                                      function->pid, table_id(&injection->functions, function));
    struct stat status = {0};
    TRY(write_file(path, &bytes, &status));
    function->map = (struct record_mmap){
        .start = function->module->key.kind == MODULE_JIT
                     ? function->symbol.start
                     : interpreted_address_in(function->module, function->symbol.start),
        .size = elf.tables.has_room ? ALIGN_UP(function->symbol.size, sizeof(u64)) + elf.tables.size
                                    : function->symbol.size,
        .offset = FUNCTION_ELF_TEXT,
        .inode = status.st_ino,
        .generation = INJECTED_GENERATION,
        .protection = PROT_READ | PROT_EXEC,
        .flags = MAP_PRIVATE,
        .path = path};
    vec_push(&injection->amendments->build_ids, (struct build_id_entry){path, id, false});
    return NULL;
}

static bool is_in_table(const struct replay *replay, const struct amendments *amendments,
                        const char *path)
{
    vec_each (entry, &replay->recording.build_ids)
        if (text_equal(entry->path, path))
            return true;
    vec_each (entry, &amendments->build_ids)
        if (text_equal(entry->path, path))
            return true;
    return false;
}

static void add_build_id(struct injection *injection, struct module *module)
{
    struct replay *replay = injection->replay;
    if ((module->key.kind != MODULE_FILE && module->key.kind != MODULE_KERNEL) ||
        is_in_table(replay, injection->amendments, module->path))
        return;
    struct build_id id = sampled_code_build_id(replay, module);
    if (id.size)
        vec_push(&injection->amendments->build_ids,
                 (struct build_id_entry){module->path, id, module_is_kernel(module)});
}

static void warn_of_nameless(const struct replay *replay, const module_list *sampled)
{
    vec_each (module, sampled)
        if ((*module)->key.kind == MODULE_JIT && !(*module)->names && module_problem(*module))
            diag_warn(replay->search.diag, "no names for the JIT code of process %d: %s",
                      (*module)->jit.pid, module_problem(*module));
}

struct error *injection_prepare(struct replay *replay, const struct injection_request *request,
                                struct amendments *amendments)
{
    struct injection injection = {.replay = replay, .amendments = amendments};
    module_list sampled = {0};
    sampled_code_read(
        replay, request->jit_folder ? &(struct code_visitor){visit, &injection} : NULL, &sampled);
    struct error *error = replay_error(replay);
    if (!error && amendments->maps.count && !amendments->maps.items->time)
        error =
            error_remedy(error_new("%s has no times, by which to place code", replay->file.name),
                         "Record it with -T.");
    if (request->with_unsampled)
        vec_each (entry, &replay->machine.modules.entries)
            add_build_id(&injection, entry->module);
    else if (request->with_build_ids)
        vec_each (module, &sampled)
            add_build_id(&injection, *module);
    if (request->jit_folder)
        warn_of_nameless(replay, &sampled);
    for (size_t i = 0; !error && i < injection.functions.count; i++)
        error = write_function(&injection, &injection.functions.items[i], request->jit_folder);
    for (size_t i = 0; injection.functions.count && i < injection.functions_of_maps.count; i++)
        amendments->maps.items[i].mmap =
            injection.functions.items[injection.functions_of_maps.items[i]].map;
    vec_deinit(&sampled);
    vec_deinit(&injection.functions_of_maps);
    table_deinit(&injection.mappings);
    table_deinit(&injection.functions);
    return error;
}
