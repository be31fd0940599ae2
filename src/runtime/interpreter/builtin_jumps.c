#include "runtime/interpreter/builtin_jumps.h"

#include "base/idmap.h"

#define LARGEST_TEXT (64 * MIB)
#define LARGEST_WRAPPER (16 * KIB)
#define LONGEST_WAY 8 /* in jumps */

/* What a call through a pointer may have been for, if it ends up in a function. */
#define FOR_NOTHING 0
#define FOR_ANYTHING UINT32_MAX /* else a builtin's index, plus one */

struct pointer_calls {
    struct elf_file *file;
    struct idmap verdicts; /* by return address */
};

struct function {
    u32 purpose;
    bool is_builtin, is_exported, is_jumped_to;
};

/* It may be only a piece of another instruction. */
struct jump {
    u32 from, to;
};

struct graph {
    const struct arch *arch;
    const struct fde_index *index;
    struct function *functions; /* as the index has them */
    VEC(struct jump) jumps;
    u8 *text, *starts; /* a bit for each byte at which a function starts */
    u64 start, size;
};

static const u8 *code_of(const struct graph *graph, const struct fde_entry *entry)
{
    u64 offset = entry->start - graph->start;
    return offset < graph->size && entry->size <= graph->size - offset ? graph->text + offset
                                                                       : NULL;
}

static struct function *function_at(const struct graph *graph, u64 address)
{
    u64 offset = address - graph->start;
    if (offset >= graph->size || !(graph->starts[offset / 8] >> offset % 8 & 1))
        return NULL;
    return &graph->functions[vec_count_up_to(&graph->index->entries, start, address) - 1];
}

static void graph_init(struct graph *graph, struct image *image)
{
    GElf_Shdr text = elf_file_section(image->file, ".text").header;
    struct code_reader reader = elf_file_code(image->file);
    u64 size = MIN(text.sh_size, LARGEST_TEXT);
    *graph = (struct graph){.arch = image->file->arch,
                            .index = image_frame_index(image),
                            .text = xalloc(size + 1),
                            .starts = xzalloc(size / 8 + 1, 1),
                            .start = text.sh_addr};
    graph->size = reader.read(reader.context, graph->start, graph->text, size);
    graph->functions = xzalloc(graph->index->entries.count + 1, sizeof(*graph->functions));
    vec_each (entry, &graph->index->entries)
        if (code_of(graph, entry))
            graph->starts[(entry->start - graph->start) / 8] |=
                1 << (entry->start - graph->start) % 8;
}

static void graph_deinit(struct graph *graph)
{
    vec_deinit(&graph->jumps);
    free(graph->functions);
    free(graph->text);
    free(graph->starts);
}

static void find_jumps(struct graph *graph)
{
    u64 scanned = 0, target;
    vec_each (entry, &graph->index->entries) {
        const u8 *code = entry->start >= scanned ? code_of(graph, entry) : NULL;
        for (size_t at = 0;
             code && (at = graph->arch->next_exit(code, entry->size, at, entry->start, &target));) {
            struct function *to = function_at(graph, target);
            if (!to)
                continue;
            to->is_jumped_to = true;
            vec_push(&graph->jumps, (struct jump){(u32)(entry - graph->index->entries.items),
                                                  (u32)(to - graph->functions)});
        }
        scanned = MAX(scanned, entry->start + entry->size);
    }
}

static void mark_exports(struct graph *graph, const struct elf_file *file)
{
    Elf_Data *symbols = elf_section_data(elf_file_section(file, ".dynsym"));
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (function_at(graph, symbol.st_value))
            function_at(graph, symbol.st_value)->is_exported = true;
}

/* Code too may take a function's address. Only of an exported one is that taken to be unlikely. */
static void mark_roots(struct graph *graph, const u64_vec *pointers,
                       const struct interpreter_code *code)
{
    for (size_t i = 0; i < graph->index->entries.count; i++)
        if (!graph->functions[i].is_jumped_to && !graph->functions[i].is_exported)
            graph->functions[i].purpose = FOR_ANYTHING;
    vec_each (pointer, pointers)
        if (function_at(graph, *pointer))
            function_at(graph, *pointer)->purpose = FOR_ANYTHING;
    for (u32 i = 0; i < code->builtins.count; i++)
        if (function_at(graph, code->builtins.items[i].start))
            *function_at(graph, code->builtins.items[i].start) =
                (struct function){.purpose = i + 1, .is_builtin = true};
}

static bool is_real(const struct graph *graph, const struct jump *jump)
{
    const struct fde_entry *from = &graph->index->entries.items[jump->from];
    const u8 *code = code_of(graph, from);
    struct instruction step;
    for (size_t at = 0; at < MIN(from->size, LARGEST_WRAPPER) &&
                        graph->arch->decode(code + at, from->size - at, from->start + at, &step);
         at += step.size)
        if (step.flow != FLOW_CALL && step.target == graph->index->entries.items[jump->to].start)
            return true;
    return false;
}

/* Returns whether anything has changed. Only a jump that would give a name is worth checking. */
static bool spread_purposes(struct graph *graph)
{
    bool has_changed = false;
    vec_each (jump, &graph->jumps) {
        u32 from = graph->functions[jump->from].purpose, *to = &graph->functions[jump->to].purpose;
        if (from == FOR_NOTHING || *to == from || *to == FOR_ANYTHING)
            continue;
        *to = *to == FOR_NOTHING && from != FOR_ANYTHING && is_real(graph, jump) ? from
                                                                                 : FOR_ANYTHING;
        has_changed = true;
    }
    return has_changed;
}

static void add_named(const struct graph *graph, struct interpreter_code *code)
{
    for (size_t i = 0; i < graph->index->entries.count; i++) {
        const struct function *function = &graph->functions[i];
        const struct fde_entry *entry = &graph->index->entries.items[i];
        if (!function->is_builtin && function->purpose != FOR_NOTHING &&
            function->purpose != FOR_ANYTHING)
            vec_push(&code->builtins,
                     (struct builtin){entry->start, entry->start + entry->size,
                                      code->builtins.items[function->purpose - 1].name, true});
    }
    vec_sort(&code->builtins, compare_u64);
}

void builtin_jumps_add(struct image *image, const u64_vec *pointers, struct interpreter_code *code)
{
    struct graph graph;
    if (!image->file->arch)
        return;
    graph_init(&graph, image);
    find_jumps(&graph);
    mark_exports(&graph, image->file);
    mark_roots(&graph, pointers, code);
    int rounds = 0;
    while (rounds < 2 * LONGEST_WAY && spread_purposes(&graph))
        rounds++;
    if (rounds < 2 * LONGEST_WAY)
        add_named(&graph, code);
    graph_deinit(&graph);
    code->pointer_calls =
        xclone(&(struct pointer_calls){.file = image->file}, sizeof(struct pointer_calls));
}

bool pointer_calls_include(struct pointer_calls *calls, u64 return_address)
{
    void *const yes = calls, *const no = calls->file;
    if (!idmap_get(&calls->verdicts, return_address)) {
        struct code_reader reader = elf_file_code(calls->file);
        struct instruction call;
        bool is_by_pointer = calls->file->arch->call_before(&reader, return_address, &call) &&
                             !call.target && !call.slot;
        idmap_set(&calls->verdicts, return_address, is_by_pointer ? yes : no);
    }
    return idmap_get(&calls->verdicts, return_address) == yes;
}

void pointer_calls_destroy(struct pointer_calls *calls)
{
    if (calls)
        idmap_deinit(&calls->verdicts);
    free(calls);
}
