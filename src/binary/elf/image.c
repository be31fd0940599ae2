#include "binary/elf/image.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/plt.h"

#define LONGEST_LABEL (64 * KIB)

static bool first_try(bool *tried)
{
    bool first = !*tried;
    *tried = true;
    return first;
}

static struct elf_file *debug_file(struct image *image)
{
    if (first_try(&image->tried.debug) && !dwarf_file_present(image->file, DWARF_FOR_SOURCE))
        image->debug = debug_file_find(image->site, image->file);
    return image->debug;
}

static const struct elf_file *file_with(struct image *image, enum dwarf_purpose purpose)
{
    if (dwarf_file_present(image->file, purpose))
        return image->file;
    return dwarf_file_present(debug_file(image), purpose) ? image->debug : NULL;
}

static bool seek_debug_info(struct image *image)
{
    if (first_try(&image->tried.download) && !file_with(image, DWARF_FOR_SOURCE) && !image->debug &&
        (image->debug = debug_file_download(image->site, image->file)))
        image->tried.symbols = false;
    return file_with(image, DWARF_FOR_SOURCE) != NULL;
}

const struct fde_index *image_frame_index(struct image *image)
{
    if (first_try(&image->tried.functions) && !fde_index_build(&image->functions, image->file))
        diag_warn(image->site.search->diag, "the unwind tables of %s are damaged",
                  image->file->path);
    return &image->functions;
}

static u64 end_of_section(const struct elf_file *file, u64 address)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if ((section.header.sh_flags & SHF_EXECINSTR) &&
            address - section.header.sh_addr < section.header.sh_size)
            return section.header.sh_addr + section.header.sh_size;
    return address;
}

/* The end of the code that control can reach from `start` by going on, or by jumping forwards. */
static u64 end_of_flow(struct elf_file *file, u64 start, u64 end)
{
    struct code_reader reader = elf_file_code(file);
    size_t size = MIN(end - start, LONGEST_LABEL);
    AUTO_FREE u8 *code = xalloc(size);
    u64 at = 0, furthest = 0;
    size = reader.read(reader.context, start, code, size);
    for (struct instruction step;
         at < size && file->arch->decode(code + at, size - at, start + at, &step);) {
        at += step.size;
        if ((step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH) && step.target - start < size)
            furthest = MAX(furthest, step.target - start);
        if (at > furthest && step.flow != FLOW_NEXT && step.flow != FLOW_BRANCH &&
            step.flow != FLOW_CALL)
            break;
    }
    return start + at;
}

/* A label lasts until the next symbol, unwind entry or section, and so never names a neighbour. */
static void give_labels_sizes(struct image *image)
{
    struct symtab *table = &image->symbols.table;
    vec_each (symbol, &table->symbols) {
        if (symbol->size)
            continue;
        struct address_range range;
        bool has_entry = fde_index_find(image_frame_index(image), symbol->start, &range);
        u64 end = end_of_section(image->file, symbol->start);
        if (symbol != vec_last(&table->symbols))
            end = MIN(end, symbol[1].start);
        end = MIN(end, range.end);
        /* In a stripped file, the next function may have neither a symbol nor an unwind entry. */
        if (!has_entry && !image->symbols.has_locals && image->file->arch && end > symbol->start)
            end = end_of_flow(image->file, symbol->start, end);
        symbol->size = end - symbol->start;
    }
    symtab_index(table);
}

/* The vdso is stripped, and each of its entry points may be only a jump to the real function. */
static void name_jump_targets(struct image *image)
{
    struct symtab *table = &image->symbols.table;
    struct code_reader reader = elf_file_code(image->file);
    VEC(struct symbol) targets = {0};
    vec_each (symbol, &table->symbols) {
        u8 code[2 * INSTRUCTION_MAX_SIZE];
        size_t size =
            reader.read(reader.context, symbol->start, code, MIN(symbol->size, sizeof(code)));
        struct instruction jump = {0};
        struct address_range range;
        for (size_t at = 0; jump.flow == FLOW_NEXT && at < size; at += jump.size)
            if (!image->file->arch->decode(code + at, size - at, symbol->start + at, &jump))
                break;
        if (jump.flow == FLOW_JUMP && !symtab_find(table, jump.target, 0) &&
            fde_index_find(image_frame_index(image), jump.target, &range))
            vec_push(&targets, (struct symbol){.start = range.start,
                                               .size = range.end - range.start,
                                               .name = symbol->name});
    }
    vec_each (target, &targets)
        vec_push(&table->symbols, *target);
    vec_deinit(&targets);
    symtab_index(table);
}

static const char *why_code_is_unnamed(struct image *image)
{
    struct elf_symbols *symbols = &image->symbols;
    if (image->file->is_from_memory && !symbols->has_full_table)
        return "the file was deleted, replaced or unreadable, so only the names that it exports "
               "were read, from memory. Record as root, or start the program again.";
    if (symbols->damaged || elf_file_is_damaged(image->file))
        return "its symbol table is damaged. Install or build it again.";
    if (!image->debug && image->file->refused_debug_file && !symbols->has_locals)
        return arena_printf(&symbols->names,
                            "its debug file, %s, is damaged or from another build. Put the one "
                            "that was made with it there.",
                            image->file->refused_debug_file);
    if (!symbols->has_full_table)
        return image->runtime_code ? image->runtime_code->runtime->if_stripped : NULL;
    return symbols->has_locals
               ? "it has symbols, but none covers this code. Assembly needs .type and .size for "
                 "each function, and a stripped library that was linked in needs its symbols."
               : "it has symbols, but those of its static functions were removed. Do not link or "
                 "strip it with -x.";
}

static void load_symbols(struct image *image)
{
    const struct debug_search *search = image->site.search;
    struct elf_symbols *symbols = &image->symbols;
    symbols->table.symbols.count = 0;
    if (!debug_file(image) && !image->mini_debug)
        image->mini_debug = debug_file_unpack_mini(search, image->file);
    elf_symbols_add(symbols, image->file);
    struct elf_file *files[] = {image->debug, image->mini_debug};
    array_each (file, files)
        if (*file)
            elf_symbols_add(symbols, *file);
    if (symbols->damaged || elf_file_is_damaged(image->file))
        diag_warn(search->diag, "%s is damaged, so names in it may be missing", image->file->path);
    image->problem = why_code_is_unnamed(image);
    elf_symbols_choose_names(symbols);
    give_labels_sizes(image);
    plt_add_symbols(symbols, image->file);
    if (image->is_vdso && image->file->arch)
        name_jump_targets(image);
}

static const struct symtab *symbol_table(struct image *image)
{
    if (first_try(&image->tried.symbols))
        load_symbols(image);
    return &image->symbols.table;
}

const struct symbol *image_find_symbol(struct image *image, u64 address)
{
    return symtab_find(symbol_table(image), address, 0);
}

bool image_has_function(struct image *image, const char *name)
{
    const struct symtab *table = symbol_table(image);
    vec_each (symbol, &table->symbols)
        if (text_equal(symbol->name, name))
            return true;
    return false;
}

u64 image_find_stub(struct image *image, const char *function)
{
    const struct symtab *table = symbol_table(image);
    vec_each (symbol, &table->symbols)
        if (text_starts(symbol->name, function) &&
            text_equal(symbol->name + strlen(function), "@plt"))
            return symbol->start;
    return 0;
}

static bool find_runtime_function(const struct image *image, u64 address, struct symbol *symbol)
{
    const struct runtime_code *code = image->runtime_code;
    return code && code->runtime->function(code, address, symbol);
}

bool image_is_runtime_code(const struct image *image, u64 address)
{
    return find_runtime_function(image, address, &(struct symbol){0});
}

void image_list_functions(struct image *image,
                          void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    const struct runtime_code *code = image->runtime_code;
    struct address_range left = code ? code->runtime->extent(code) : (struct address_range){0};
    const struct symtab *table = symbol_table(image);
    vec_each (symbol, &table->symbols) /* which has the stubs and slots of imported ones too */
        if (elf_file_has_code_at(image->file, symbol->start) && !text_ends(symbol->name, "@plt"))
            visit(context, symbol);
    vec_each (symbol, &image->symbols.shared)
        if (elf_file_has_code_at(image->file, symbol->start))
            visit(context, symbol);
    for (struct symbol symbol; !image->symbols.has_full_table && left.start < left.end &&
                               find_runtime_function(image, left.start, &symbol);
         left.start = MAX(symbol.start + symbol.size, left.start + 1))
        visit(context, &symbol);
}

bool image_function_range(struct image *image, u64 address, struct address_range *range)
{
    struct symbol function;
    if (find_runtime_function(image, address, &function)) {
        *range = (struct address_range){function.start, function.start + function.size};
        return true;
    }
    if (fde_index_find(image_frame_index(image), address, range))
        return true;
    if (image->is_in_hurry && !image->tried.symbols)
        return false;
    const struct symtab *table = symbol_table(image);
    const struct symbol *symbol = symtab_find(table, address, 0);
    if (symbol) {
        *range = (struct address_range){symbol->start, symbol->start + symbol->size};
        return true;
    }
    size_t before = vec_count_up_to(&table->symbols, start, address);
    if (before)
        range->start = MAX(range->start, table->reach[before - 1]);
    if (before < table->symbols.count)
        range->end = MIN(range->end, table->symbols.items[before].start);
    return false;
}

static Dwarf_CFI *debug_frame(struct image *image)
{
    const struct elf_file *file =
        first_try(&image->tried.debug_frame) ? file_with(image, DWARF_FOR_FRAMES) : NULL;
    if (file && !elf_file_changed(file))
        dwarf_file_open(&image->debug_frame, file, DWARF_FOR_FRAMES);
    return dwarf_getcfi(image->debug_frame.dwarf);
}

Dwarf_Frame *image_find_frame(struct image *image, u64 address)
{
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(image->eh_frame, address, &frame) == 0 ||
        dwarf_cfi_addrframe(debug_frame(image), address, &frame) == 0)
        return frame;
    return NULL;
}

/* Only reads section headers that finding the file has already loaded, so it needs no lock. */
static void *open_source_file(void *argument)
{
    struct image *image = argument;
    const struct dwarf_allowance *allowance = image->site.search->allowance;
    if ((!allowance ||
         dwarf_allowance_fits(allowance, dwarf_file_source_size(image->source_file))) &&
        dwarf_file_open(&image->opened, image->source_file, DWARF_FOR_SOURCE))
        dwarf_file_read_units(&image->opened);
    return NULL;
}

void image_prefetch_source(struct image *image)
{
    if (!image->opening.is_started && !image->site.search->allowance &&
        (image->source_file = file_with(image, DWARF_FOR_SOURCE)))
        task_start(&image->opening, open_source_file, image);
}

static void load_source(struct image *image)
{
    if (!image->opening.is_started)
        image->source_file = file_with(image, DWARF_FOR_SOURCE);
    task_finish(&image->opening, open_source_file, image);
    image->source =
        source_index_create(image->site, image->file, image->source_file, image->opened);
    image->opened = (struct dwarf_file){0};
}

/* Split DWARF is opened unit by unit, so any look-up may find the whole too large. */
static struct source_index *source_of(struct image *image)
{
    if (first_try(&image->tried.source) && seek_debug_info(image))
        load_source(image);
    if (image->source && source_index_is_too_large(image->source)) {
        source_index_destroy(TAKE(image->source));
        diag_warn(image->site.search->diag,
                  "%s gets no source lines or inline frames: its debug information does not fit "
                  "under --max-dwarf",
                  image->file->path);
    }
    return image->source;
}

bool image_find_debug_info(struct image *image)
{
    return seek_debug_info(image) && (!image->site.search->allowance || source_of(image));
}

void image_list_inlined(struct image *image, u64 address, const struct inlined_sink *sink)
{
    if (source_of(image))
        source_index_list_inlined(image->source, address, sink);
}

static bool may_define(void *image, const struct symbol *symbol)
{
    struct source_index *source = source_of(image);
    return !source || source_index_may_define(source, symbol->start, symbol->name);
}

static bool symbol_by_address(struct image *image, u64 address, struct symbol *symbol)
{
    struct address_range range;
    symbol_table(image);
    if (elf_symbols_find(&image->symbols, address, (struct definitions){may_define, image},
                         symbol) ||
        find_runtime_function(image, address, symbol))
        return true;
    if (!fde_index_find(image_frame_index(image), address, &range))
        return false;
    *symbol = (struct symbol){
        .start = range.start,
        .size = range.end - range.start,
        .name = arena_printf(&image->symbols.names, "%s+0x%" PRIx64, path_base(image->file->path),
                             range.start),
        .made_up = true,
    };
    return true;
}

static bool find_variable(struct image *image, u64 address, struct symbol *symbol)
{
    struct elf_symbols *variables = &image->variables;
    if (first_try(&variables->of_data)) {
        elf_symbols_add(variables, image->file);
        if (debug_file(image))
            elf_symbols_add(variables, image->debug);
        elf_symbols_choose_names(variables);
    }
    if (!provider_find_in(&variables->table, address, 0, symbol))
        return false;
    symbol->start += OFFSET_OF_DATA;
    return true;
}

static bool provide_symbol(struct name_provider *self, u64 offset, UNUSED u64 time,
                           struct symbol *symbol)
{
    struct image *image = (struct image *)self;
    u64 address;
    if (!image->tried.download)
        seek_debug_info(image);
    if (offset >= OFFSET_OF_DATA)
        return find_variable(image, offset - OFFSET_OF_DATA, symbol);
    if (!elf_file_address_of(image->file, offset, &address) ||
        !symbol_by_address(image, address, symbol))
        return false;
    symbol->start += offset - address;
    return true;
}

static void provide_source(struct name_provider *self, u64 offset, UNUSED u64 time,
                           source_frames *frames)
{
    struct image *image = (struct image *)self;
    u64 address;
    if (!elf_file_address_of(image->file, offset, &address))
        return;
    const struct runtime_code *code = image->runtime_code;
    struct source_frame frame;
    if (source_of(image))
        source_index_find(image->source, address, frames);
    else if (code && code->runtime->source(code, address, &frame))
        vec_push(frames, frame);
}

static bool provide_code(struct name_provider *self, const struct symbol *symbol, u8 *bytes)
{
    const struct elf_file *file = ((struct image *)self)->file;
    return file_read_at(file->fd, bytes, symbol->size, symbol->start) == symbol->size &&
           !elf_file_changed(file);
}

static void destroy_provider(struct name_provider *self)
{
    image_destroy((struct image *)self);
}

static const struct name_provider_ops image_ops = {provide_symbol, provide_source, provide_code,
                                                   destroy_provider};

static void preload(struct image *image)
{
    elf_symbols_preload(image->file);
    for (struct elf_section section = {0}; elf_file_next_section(image->file, &section);)
        if (plt_is_section(section.name) || text_equal(section.name, ".rela.plt") ||
            text_starts(section.name, ".gnu_debug") || text_equal(section.name, ".eh_frame"))
            elf_section_data(section);
    if (dwarf_file_present(image->file, DWARF_FOR_FRAMES) && !image->runtime_code)
        debug_frame(image);
}

struct image *image_create(struct search_site site, struct elf_file *file,
                           struct runtime_code *runtime_code)
{
    struct image *image = xzalloc(1, sizeof(*image));
    image->provider.ops = &image_ops;
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD)
            vec_push(&image->provider.segments,
                     (struct segment){segment->p_offset, segment->p_filesz, segment->p_vaddr});
    image->site = site;
    image->file = file;
    image->is_vdso = text_equal(file->path, "[vdso]");
    image->runtime_code = runtime_code;
    image->eh_frame = dwarf_getcfi_elf(file->elf);
    preload(image);
    return image;
}

void image_destroy(struct image *image)
{
    if (!image)
        return;
    task_finish(&image->opening, NULL, NULL);
    dwarf_file_close(&image->opened);
    vec_deinit(&image->provider.segments);
    source_index_destroy(image->source);
    dwarf_file_close(&image->debug_frame);
    dwarf_cfi_end(image->eh_frame);
    fde_index_deinit(&image->functions);
    elf_symbols_deinit(&image->symbols);
    elf_symbols_deinit(&image->variables);
    if (image->runtime_code)
        image->runtime_code->runtime->destroy(image->runtime_code);
    elf_file_close(image->mini_debug);
    elf_file_close(image->debug);
    elf_file_close(image->file);
    free(image);
}
