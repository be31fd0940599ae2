#include "unwind/tail_calls.h"

#include "base/text.h"
#include "binary/elf/image.h"
#include "binary/elf/plt.h"
#include "unwind/call_check.h"

#define MAX_FUNCTION_SIZE (64 * KIB)
#define MOST_FUNCTIONS_SEARCHED 24
#define MOST_TRIES 32
#define LONGEST_STUB 24
/* Reading the symbols of a larger file would hold the recorder up. */
#define LARGEST_FILE_FOR_NAMES (16 * MIB)

/* An address of the process, in the code of a file. */
struct spot {
    struct module *module;
    struct image *image;
    u64 address; /* as the file has it */
    u64 bias;    /* from that to the process's */
};

struct function {
    struct spot start;
    u64 size;
};

struct search {
    const struct tail_query *query;
    struct function callee;
    u64 seen[MOST_FUNCTIONS_SEARCHED];
    size_t seen_count;
    bool is_unreadable; /* a GOT entry was */
    bool is_part;       /* the callee is no function of its own */
};

/* What the jumps out of a function lead to. */
struct ways {
    bool is_open; /* some cannot be followed */
    bool meets_callee;
    u8 count;
    struct tail_jump jumps[MOST_TAIL_CALLS];
};

static u64 in_process(struct spot spot)
{
    return spot.address + spot.bias;
}

static u64 offset_of(struct spot spot)
{
    u64 offset = 0;
    elf_file_offset_of(spot.image->file, spot.address, &offset);
    return offset;
}

static bool find_spot(const struct tail_query *query, u64 address, struct spot *spot)
{
    const struct map *map = address_space_find(query->space, address);
    if (!map || !map->executable || map->module->key.kind == MODULE_JIT)
        return false;
    *spot = (struct spot){.module = map->module, .image = module_image(map->module)};
    if (!spot->image || spot->image->file->arch != query->rules->arch ||
        !elf_file_address_of(spot->image->file, map_offset_of(map, address), &spot->address))
        return false;
    spot->bias = address - spot->address;
    return true;
}

static bool find_function(struct spot spot, struct function *function)
{
    struct address_range range;
    if (!image_function_range(spot.image, spot.address, &range))
        return false;
    spot.address = range.start;
    *function = (struct function){spot, range.end - range.start};
    return true;
}

static bool function_holds(const struct function *function, u64 address)
{
    return address - in_process(function->start) < function->size;
}

static bool is_stub(struct spot spot)
{
    return plt_is_section(section_at(spot.image, spot.address));
}

/* The GOT entry through which a call or jump goes, or 0. Any other pointer may have changed. */
static u64 entry_of(struct spot from, const struct instruction *way)
{
    if (way->slot)
        return text_starts(section_at(from.image, way->slot), ".got") ? way->slot : 0;
    from.address = way->target;
    if (!way->target || !is_stub(from))
        return 0;
    u8 code[LONGEST_STUB];
    struct code_reader reader = elf_file_code(from.image->file);
    struct plt_stub stub = {.address = way->target, .size = sizeof(code)};
    size_t size = reader.read(reader.context, way->target, code, sizeof(code));
    return from.image->file->arch->read_plt_stub(code, size, &stub) ? stub.slot : 0;
}

/* Where a call or jump at `from` arrives, past any stub. */
static bool follow(struct search *search, struct spot from, const struct instruction *way,
                   struct spot *to)
{
    const struct live_memory *live = search->query->live;
    u64 entry = entry_of(from, way), address = way->target + from.bias;
    if (!entry && !way->target)
        return false;
    if (entry && (!live || live->reader.read(live->reader.context, entry + from.bias,
                                             (u8 *)&address, WORD) != WORD)) {
        search->is_unreadable |= live != NULL;
        return false;
    }
    return find_spot(search->query, address, to) && !is_stub(*to);
}

enum frame_state {
    FRAME_NOT_DESCRIBED,
    FRAME_BARE, /* as at a function's entry */
    FRAME_BUILT,
};

static enum frame_state frame_at(const struct search *search, struct spot spot)
{
    struct rule_cache *rules = search->query->rules;
    struct rule_query query = {spot.module, offset_of(spot), true, NULL};
    const struct rule *rule = rule_cache_find(rules, &query, FROM_TABLES);
    if (rule->kind == RULE_NONE)
        return FRAME_NOT_DESCRIBED;
    bool is_bare = rule->kind == RULE_OFFSETS && rule->cfa_register == rules->arch->sp &&
                   !rule->loads_base &&
                   rule->cfa_offset == (rules->arch->has_link_register ? 0 : WORD);
    return is_bare ? FRAME_BARE : FRAME_BUILT;
}

/* A cold part of a function that has no frame looks like a function, but for its name. */
static bool may_be_cold_part(struct spot start, const struct instruction *jump)
{
    static const char *const marks[] = {".cold", ".warm", ".__part."};
    const struct symbol *symbol = start.image->file->identity.size <= LARGEST_FILE_FOR_NAMES
                                      ? image_find_symbol(start.image, start.address)
                                      : NULL;
    array_each (mark, marks)
        if (symbol && strstr(symbol->name, *mark))
            return true;
    return !symbol && jump->flow == FLOW_BRANCH;
}

static bool is_first_visit(struct search *search, const struct function *function)
{
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == in_process(function->start))
            return false;
    if (search->seen_count == MOST_FUNCTIONS_SEARCHED)
        return false;
    search->seen[search->seen_count++] = in_process(function->start);
    return true;
}

static struct ways ways_from(struct search *search, const struct function *function);

/* Of one jump that leaves a function, without that jump itself. */
static struct ways ways_of_jump(struct search *search, struct spot from,
                                const struct instruction *jump)
{
    enum frame_state state = frame_at(search, from);
    const struct function *callee = &search->callee;
    struct function next;
    struct spot to;
    bool is_to_callee = jump->target && function_holds(callee, jump->target + from.bias);
    if (state == FRAME_BUILT) { /* a switch, or the way to a cold part */
        search->is_part |= is_to_callee;
        return (struct ways){0};
    }
    if (is_to_callee && is_stub(callee->start))
        return (struct ways){.meets_callee = true};
    if (!follow(search, from, jump, &to) || !find_function(to, &next))
        return (struct ways){.is_open = state == FRAME_BARE};
    bool is_call = to.address == next.start.address &&
                   !(jump->target + from.bias == in_process(to) && may_be_cold_part(to, jump));
    if (function_holds(callee, in_process(to))) {
        search->is_part |= !is_call;
        return (struct ways){.meets_callee = true};
    }
    if (is_call && is_first_visit(search, &next))
        return ways_from(search, &next);
    return (struct ways){.is_open = is_call};
}

static struct tail_jump jump_at(struct spot spot)
{
    return (struct tail_jump){spot.module, offset_of(spot), in_process(spot)};
}

static struct read_function read_function(struct tail_calls *known, const struct function *function)
{
    struct spot at = function->start;
    struct read_function wanted = {.key = {at.address, at.module->id}};
    bool is_new;
    struct read_function *read = table_add(&known->functions, wanted.key, &is_new);
    if (!is_new)
        return *read;
    struct code_reader reader = elf_file_code(at.image->file);
    size_t size = MIN(function->size, MAX_FUNCTION_SIZE), done = 0;
    AUTO_FREE u8 *code = xalloc(size);
    size = reader.read(reader.context, at.address, code, size);
    read->first_exit = (u32)known->exits.count;
    for (struct instruction jump;
         done < size && at.image->file->arch->decode(code + done, size - done, at.address, &jump);
         done += jump.size, at.address += jump.size)
        if ((jump.flow == FLOW_JUMP || jump.flow == FLOW_BRANCH) &&
            !function_holds(function, jump.target + at.bias))
            vec_push(&known->exits, (struct function_exit){at.address, jump});
    read->exits = (u32)known->exits.count - read->first_exit;
    read->is_whole = done == function->size;
    return *read;
}

/* The first of its jumps is in `function`, and the rest are those that are beyond doubt. */
static struct ways ways_from(struct search *search, const struct function *function)
{
    struct read_function read = read_function(search->query->known, function);
    struct spot at = function->start, last = at;
    struct ways all = {0}, best = {0};
    size_t candidates = 0;
    for (u32 i = 0; i < read.exits; i++) {
        struct function_exit exit = search->query->known->exits.items[read.first_exit + i];
        at.address = exit.address;
        struct ways ways = ways_of_jump(search, at, &exit.jump);
        if (!ways.is_open && !ways.meets_callee)
            continue;
        all.is_open |= ways.is_open;
        all.meets_callee |= ways.meets_callee;
        candidates++;
        best = ways;
        last.address = at.address + exit.jump.size - 1;
    }
    bool is_only = candidates == 1 && read.is_whole;
    all.jumps[all.count++] = jump_at(is_only ? last : function->start);
    for (size_t i = 0; is_only && i < best.count && all.count < MOST_TAIL_CALLS; i++)
        all.jumps[all.count++] = best.jumps[i];
    return all;
}

/* The function to whose start the caller's call goes, where `*is_fixed` says that it has one. */
static bool find_called(struct search *search, const struct walked_frame *caller, bool *is_fixed,
                        struct function *called)
{
    struct spot from, to;
    struct instruction call;
    *is_fixed = false;
    if (!find_spot(search->query, caller->address, &from))
        return false;
    struct code_reader reader = elf_file_code(from.image->file);
    if (!from.image->file->arch->call_before(&reader, from.address + 1, &call))
        return false;
    *is_fixed = call.target || entry_of(from, &call);
    return follow(search, from, &call, &to) && find_function(to, called) &&
           called->start.address == to.address;
}

static void find_path(const struct tail_query *query, const struct walked_frame *caller,
                      const struct function *callee, struct tail_path *path)
{
    struct search search = {.query = query, .callee = *callee};
    struct function called;
    struct ways ways = {0};
    bool is_fixed, is_in_stub = is_stub(callee->start);
    /* The loader's resolver, like a cold part, starts with a frame. */
    if ((is_in_stub || frame_at(&search, callee->start) != FRAME_BUILT) &&
        find_called(&search, caller, &is_fixed, &called) &&
        !function_holds(callee, in_process(called.start)) &&
        !elf_file_changed(called.start.image->file) && is_first_visit(&search, &called))
        ways = ways_from(&search, &called);
    bool is_proven = !search.is_part && (ways.meets_callee || (ways.is_open && !is_in_stub));
    path->count = is_proven ? ways.count : 0;
    path->is_settled = !search.is_unreadable;
    path->tries++;
    path->tried_version = query->version;
    memcpy(path->jumps, ways.jumps, sizeof(path->jumps));
}

static const struct call_site *site_of(const struct tail_query *query,
                                       const struct walked_frame *caller)
{
    struct call_site wanted = {.key = {caller->offset, caller->module->id}};
    struct call_site *site = table_find(&query->known->sites, wanted.key);
    if (site || (query->rules->has_missed |= query->rules->is_borrowed))
        return site;
    struct search search = {.query = query};
    struct function called;
    if (find_called(&search, caller, &wanted.may_hide, &called)) {
        wanted.callee = called.start.module;
        wanted.start = offset_of(called.start);
        wanted.end = wanted.start + called.size;
    }
    site = table_get(&query->known->sites, wanted.key);
    *site = wanted;
    return site;
}

/* A process that could not be read has mostly ended, but another may run the same code. */
static bool is_worth_search(const struct tail_query *query, const struct tail_path *path)
{
    return !path->is_settled && path->tries < MOST_TRIES && path->tried_version != query->version;
}

/* NULL if the unwinder is a borrower, and does not know. */
static struct tail_path *path_between(const struct tail_query *query,
                                      const struct walked_frame *caller,
                                      const struct walked_frame *callee)
{
    struct tail_path found = {
        .key = {caller->offset, callee->offset, caller->module->id, callee->module->id},
        .is_settled = true};
    struct tail_path *path = table_find(&query->known->paths, found.key);
    if ((path && !is_worth_search(query, path)) ||
        (query->rules->has_missed |= query->rules->is_borrowed))
        return path;
    struct spot spot;
    struct function function;
    if (find_spot(query, callee->address, &spot) && find_function(spot, &function)) {
        /* The search is the same for every place in the function. */
        found.key.callee_offset = offset_of(function.start);
        path = table_get(&query->known->paths, found.key);
        if (is_worth_search(query, path))
            find_path(query, caller, &function, path);
        found = *path;
        found.key.callee_offset = callee->offset;
    }
    path = table_get(&query->known->paths, found.key);
    *path = found;
    return path;
}

static bool is_mapped_at(const struct map *map, const struct tail_jump *jump, u64 address)
{
    return map_holds(map, address) && map->module == jump->module &&
           map_offset_of(map, address) == jump->offset;
}

/* 0 if this process lacks its module. */
static u64 address_of(const struct tail_query *query, struct tail_jump *jump)
{
    if (is_mapped_at(address_space_find(query->space, jump->address), jump, jump->address))
        return jump->address;
    vec_each (map, &query->space->maps) {
        u64 address = jump->offset - map->offset + map->start;
        if (!map->executable || !is_mapped_at(map, jump, address))
            continue;
        if (!query->rules->is_borrowed)
            jump->address = address;
        return address;
    }
    return 0;
}

/* Returns how many it has put in before the caller, which is at `index`. */
static size_t restore_below(struct tail_query *query, walked_frame_vec *frames, size_t index)
{
    struct walked_frame caller = frames->items[index], *callee = &frames->items[index - 1];
    /* A virtual machine's frames are mostly folded away, and its samples cannot wait for this. */
    if (caller.kind != FRAME_NATIVE || callee->kind != FRAME_NATIVE ||
        module_is_vm(caller.module) || module_is_vm(callee->module))
        return 0;
    const struct call_site *site = site_of(query, &caller);
    if (!site || !site->may_hide ||
        (site->callee == callee->module && callee->offset >= site->start &&
         callee->offset < site->end))
        return 0;
    struct tail_path *path = path_between(query, &caller, callee);
    size_t count = 0;
    for (u64 address; path && count < path->count && query->room &&
                      (address = address_of(query, &path->jumps[count]));
         count++, query->room--) {
        vec_push(frames, caller);
        memmove(frames->items + index + 1, frames->items + index,
                (frames->count - 1 - index) * sizeof(caller));
        frames->items[index] = (struct walked_frame){.address = address,
                                                     .module = path->jumps[count].module,
                                                     .offset = path->jumps[count].offset,
                                                     .kind = FRAME_TAIL_CALL,
                                                     .is_read_later = caller.is_read_later};
    }
    return count;
}

void tail_calls_restore(struct tail_query *query, walked_frame_vec *frames)
{
    for (size_t index = 1; index < frames->count; index++)
        index += restore_below(query, frames, index);
}

void tail_calls_deinit(struct tail_calls *known)
{
    table_deinit(&known->sites);
    table_deinit(&known->paths);
    table_deinit(&known->functions);
    vec_deinit(&known->exits);
}
