#include "unwind/call_check.h"

#include "binary/elf/image.h"
#include "binary/elf/plt.h"

#define MAX_FUNCTIONS_SEARCHED 16
#define MAX_FUNCTION_SIZE (64 * KIB)

struct tail_search {
    struct image *image;
    struct address_range callee; /* empty if it is in another module */
    u64 functions[MAX_FUNCTIONS_SEARCHED];
    size_t count;
    bool has_met_callee;
};

static bool range_holds(struct address_range range, u64 address)
{
    return address >= range.start && address < range.end;
}

const char *section_at(const struct image *image, u64 address)
{
    for (struct elf_section section = {0}; elf_file_next_section(image->file, &section);)
        if ((section.header.sh_flags & SHF_ALLOC) &&
            address - section.header.sh_addr < section.header.sh_size)
            return section.name;
    return "";
}

static bool may_jump_to_callee(struct tail_search *search, u64 address);

static bool any_jump_may_lead(struct tail_search *search, struct address_range function)
{
    struct code_reader reader = elf_file_code(search->image->file);
    AUTO_FREE u8 *code = xalloc(function.end - function.start);
    size_t size = reader.read(reader.context, function.start, code, function.end - function.start);
    struct instruction jump;
    for (size_t at = 0; at < size; at += jump.size) {
        if (!search->image->file->arch->decode(code + at, size - at, function.start + at, &jump))
            return true;
        if ((jump.flow == FLOW_JUMP || jump.flow == FLOW_BRANCH) &&
            !range_holds(function, jump.target) &&
            (!jump.target || may_jump_to_callee(search, jump.target)))
            return true;
    }
    return false;
}

/* Whether control may get from `address` to the callee without another call. True when in doubt. */
static bool may_jump_to_callee(struct tail_search *search, u64 address)
{
    struct address_range function;
    search->has_met_callee = range_holds(search->callee, address);
    /* A stub may lead anywhere, and finding its ends may take all the file's symbols. */
    if (search->has_met_callee || plt_is_section(section_at(search->image, address)) ||
        !image_function_range(search->image, address, &function) ||
        function.end - function.start > MAX_FUNCTION_SIZE ||
        search->count == MAX_FUNCTIONS_SEARCHED)
        return true;
    for (size_t i = 0; i < search->count; i++)
        if (search->functions[i] == function.start)
            return false;
    search->functions[search->count++] = function.start;
    return any_jump_may_lead(search, function);
}

static enum call_verdict judge(struct code_place return_address, struct code_place callee,
                               u64 *target)
{
    struct image *image = module_image(return_address.module);
    u64 address, inside;
    if (!image || !image->file->arch || elf_file_changed(image->file))
        return CALL_POSSIBLE;
    struct code_reader reader = elf_file_code(image->file);
    struct instruction call;
    if (!elf_file_address_of(image->file, return_address.offset - 1, &address) ||
        !image->file->arch->call_before(&reader, address + 1, &call))
        return CALL_IMPOSSIBLE;
    if (!call.target)
        return CALL_POSSIBLE;
    *target = call.target - address + return_address.offset - 1;
    struct tail_search search = {.image = image};
    if (callee.module == return_address.module &&
        elf_file_address_of(image->file, callee.offset, &inside))
        image_function_range(image, inside, &search.callee);
    if (range_holds(search.callee, call.target))
        return CALL_CERTAIN;
    if (!may_jump_to_callee(&search, call.target))
        return CALL_IMPOSSIBLE;
    return search.has_met_callee ? CALL_BY_JUMP : CALL_POSSIBLE;
}

static u64 find_between(struct image *image, u64 return_offset, u64 callee_offset)
{
    const struct arch *arch = image->file->arch;
    struct code_reader reader = elf_file_code(image->file);
    struct address_range callee, function;
    struct instruction call;
    u64 address, inside, found = 0;
    if (!elf_file_address_of(image->file, return_offset - 1, &address) ||
        !elf_file_address_of(image->file, callee_offset, &inside) ||
        !arch->call_before(&reader, address + 1, &call) ||
        !image_function_range(image, inside, &callee) ||
        !image_function_range(image, call.target, &function) ||
        function.end - function.start > MAX_FUNCTION_SIZE)
        return 0;
    AUTO_FREE u8 *code = xalloc(function.end - function.start);
    size_t size = reader.read(reader.context, function.start, code, function.end - function.start);
    for (size_t at = 0; at < size && arch->decode(code + at, size - at, function.start + at, &call);
         at += call.size)
        if (call.flow == FLOW_CALL && call.target == callee.start)
            found = found ? function.start : function.start + at + call.size - 1;
    return found ? found - inside + callee_offset : 0;
}

/* `*is_start` says whether the place is its first byte. */
static bool is_in_known_function(struct code_place place, bool *is_start)
{
    struct image *image = module_image(place.module);
    struct address_range range;
    u64 address;
    *is_start = false;
    if (!image || !elf_file_address_of(image->file, place.offset, &address))
        return false;
    bool is_known = image_function_range(image, address, &range);
    *is_start = address == image->file->header.e_entry || (is_known && range.start == address);
    return is_known;
}

static bool may_be_pointer(struct code_place word, struct code_place callee,
                           enum call_verdict verdict)
{
    bool is_start = false, unused;
    if (verdict != CALL_IMPOSSIBLE)
        is_in_known_function(word, &is_start);
    return is_start && (verdict == CALL_POSSIBLE || !is_in_known_function(callee, &unused));
}

static struct checked_call *checked(struct call_checker *checker, struct code_place return_address,
                                    struct code_place callee)
{
    struct checked_call wanted = {.key = {return_address.offset, callee.offset,
                                          return_address.module->id, callee.module->id}};
    if (checker->is_borrowed) {
        struct checked_call *known = table_find(&checker->calls, wanted.key);
        checker->has_missed |= !known;
        return known ? known : &checker->unknown;
    }
    bool is_new;
    struct checked_call *call = table_add(&checker->calls, wanted.key, &is_new);
    if (is_new) {
        call->verdict = judge(return_address, callee, &call->target);
        call->may_be_pointer = may_be_pointer(return_address, callee, call->verdict);
    }
    return call;
}

enum call_verdict call_check(struct call_checker *checker, struct code_place return_address,
                             struct code_place callee)
{
    if (return_address.module->key.kind == MODULE_JIT)
        return CALL_POSSIBLE;
    return checked(checker, return_address, callee)->verdict;
}

u64 call_target(struct call_checker *checker, struct code_place return_address,
                struct code_place callee)
{
    return checked(checker, return_address, callee)->target;
}

bool call_may_be_pointer(struct call_checker *checker, struct code_place return_address,
                         struct code_place callee)
{
    return checked(checker, return_address, callee)->may_be_pointer;
}

bool call_between(struct call_checker *checker, struct code_place return_address,
                  struct code_place callee, u64 *offset)
{
    if (return_address.module != callee.module)
        return false;
    struct checked_call *call = checked(checker, return_address, callee);
    if (!call->has_looked_between && checker->is_borrowed) {
        checker->has_missed = true;
    } else if (!call->has_looked_between) {
        struct image *image = module_image(callee.module);
        if (image && image->file->arch && !elf_file_changed(image->file))
            call->between = find_between(image, return_address.offset, callee.offset);
        call->has_looked_between = true;
    }
    *offset = call->between;
    return call->between;
}

void call_checker_deinit(struct call_checker *checker)
{
    table_deinit(&checker->calls);
}
