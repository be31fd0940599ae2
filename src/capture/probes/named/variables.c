#include "capture/probes/named/variables.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define DEEPEST 64
#define LONGEST_FETCH 64 /* the kernel's limit */

/* A value is `base` itself, or lies in memory at `offset` from it. With no base that is in the
 * file. */
struct place {
    char base[LONGEST_FETCH];
    i64 offset;
    bool is_in_memory;
};

struct site_of_fetch {
    const struct probed_file *file;
    struct probe_point *point;
};

typedef VEC(Dwarf_Die) die_list;

static bool in_register(struct site_of_fetch at, u64 number, struct place *place)
{
    const char *name = probe_register_name(at.file->binary->header.e_machine, number);
    snprintf(place->base, sizeof(place->base), "%%%s", name ? name : "");
    return name;
}

static bool as_constant(u64 value, struct place *place)
{
    snprintf(place->base, sizeof(place->base), "\\%" PRId64, (i64)value);
    return true;
}

/* For an operation that gives a register, with or without an offset. */
static bool read_base(struct site_of_fetch at, const Dwarf_Op *op, struct place *place)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return in_register(at, op->atom - DW_OP_reg0, place);
    if (op->atom == DW_OP_regx)
        return in_register(at, op->number, place);
    place->is_in_memory = true;
    place->offset += (i64)(op->atom == DW_OP_bregx ? op->number2 : op->number);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return in_register(at, op->atom - DW_OP_breg0, place);
    return op->atom == DW_OP_bregx && in_register(at, op->number, place);
}

static bool read_cfa_from(struct site_of_fetch at, Dwarf_CFI *cfi, struct place *place)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    return cfi && dwarf_cfi_addrframe(cfi, at.point->address, &frame) == 0 &&
           dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 && read_base(at, ops, place);
}

static size_t find_operations(Dwarf_Die *die, unsigned name, u64 address, Dwarf_Op **ops)
{
    Dwarf_Attribute attribute;
    size_t count = 0;
    return dwarf_attr(die, name, &attribute) &&
                   dwarf_getlocation_addr(&attribute, address, ops, &count, 1) == 1
               ? count
               : 0;
}

static bool read_frame_base(struct site_of_fetch at, struct place *place)
{
    Dwarf_Op *ops;
    if (find_operations(&at.point->frame, DW_AT_frame_base, at.point->address, &ops) != 1)
        return false;
    if (ops->atom != DW_OP_call_frame_cfa)
        return read_base(at, ops, place);
    Dwarf_CFI *eh_frame = dwarf_getcfi_elf(at.file->binary->elf);
    bool is_found = read_cfa_from(at, eh_frame, place) ||
                    read_cfa_from(at, dwarf_getcfi(at.file->dwarf), place);
    dwarf_cfi_end(eh_frame);
    return is_found;
}

/* What an operation computes, where that is the value and not its address. */
static bool read_computed(struct site_of_fetch at, const Dwarf_Op *op, struct place *place)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return as_constant(op->atom - DW_OP_lit0, place);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return as_constant(op->number, place);
    bool is_register = read_base(at, op, place) && !place->offset;
    place->is_in_memory = false;
    return is_register;
}

/* The kernel counts from where the file would start in memory, if all of it lay as the code does.
 */
static bool read_static(struct site_of_fetch at, Dwarf_Die *variable, const Dwarf_Op *op,
                        struct place *place)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Addr address = op->number;
    u64 offset;
    if ((op->atom == DW_OP_addrx &&
         (dwarf_getlocation_attr(dwarf_attr(variable, DW_AT_location, &location), op, &indexed) !=
              0 ||
          dwarf_formaddr(&indexed, &address) != 0)) ||
        !elf_file_offset_of(at.file->binary, at.point->address, &offset))
        return false;
    *place =
        (struct place){.offset = (i64)(address + offset - at.point->address), .is_in_memory = true};
    return true;
}

static bool locate(struct site_of_fetch at, Dwarf_Die *variable, struct place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Word constant;
    Dwarf_Op *ops;
    *place = (struct place){0};
    if (dwarf_formudata(dwarf_attr(variable, DW_AT_const_value, &attribute), &constant) == 0)
        return as_constant(constant, place);
    size_t count = find_operations(variable, DW_AT_location, at.point->address, &ops);
    if (count == 2 && ops[1].atom == DW_OP_stack_value)
        return read_computed(at, ops, place);
    if (count != 1)
        return false;
    if (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx)
        return read_static(at, variable, ops, place);
    if (ops->atom != DW_OP_fbreg)
        return read_base(at, ops, place);
    *place = (struct place){.offset = (i64)ops->number, .is_in_memory = true};
    return read_frame_base(at, place);
}

static char *spell(const struct place *place)
{
    if (!place->is_in_memory)
        return xstrdup(place->base);
    return *place->base ? xasprintf("%+" PRId64 "(%s)", place->offset, place->base)
                        : xasprintf("@+0x%" PRIx64, (u64)place->offset);
}

static bool follow_pointer(struct place *place)
{
    AUTO_FREE char *pointer = spell(place);
    *place = (struct place){.is_in_memory = true};
    return (size_t)snprintf(place->base, sizeof(place->base), "%s", pointer) < sizeof(place->base);
}

static bool find_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

/* Without typedefs and qualifiers. */
static bool find_bare_type(Dwarf_Die *die, Dwarf_Die *type)
{
    return find_type(die, type) && dwarf_peel_type(type, type) == 0;
}

static bool is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type ||
           dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* It looks into members that have no name, and into base classes. */
static bool find_member(Dwarf_Die *type, const char *name, Dwarf_Die *member, i64 *offset,
                        unsigned depth)
{
    Dwarf_Die child, inner;
    children_each (&child, type) {
        const char *own = dwarf_diename(&child);
        Dwarf_Attribute attribute;
        Dwarf_Word place = 0;
        if ((dwarf_tag(&child) != DW_TAG_member && dwarf_tag(&child) != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration) ||
            (dwarf_attr(&child, DW_AT_data_member_location, &attribute) &&
             dwarf_formudata(&attribute, &place) != 0))
            continue;
        if (own && text_equal(own, name))
            *member = child;
        else if (own || depth > DEEPEST || !find_bare_type(&child, &inner) ||
                 !find_member(&inner, name, member, offset, depth + 1))
            continue;
        *offset += (i64)place;
        return true;
    }
    return false;
}

/* These take one step of an expression, and return what is wrong, or NULL. */
static const char *step_to_member(const char **at, Dwarf_Die *type, struct place *place)
{
    bool is_arrow = text_starts(*at, "->");
    *at += is_arrow ? strlen("->") : strlen(".");
    AUTO_FREE char *name = xstrndup(*at, strcspn(*at, "-.["));
    *at += strlen(name);
    Dwarf_Die member;
    if (is_arrow != is_pointer(type))
        return "a pointer takes ->, and a structure a dot";
    if (is_arrow && (!find_bare_type(type, type) || !follow_pointer(place)))
        return "the pointer cannot be followed";
    if (!place->is_in_memory)
        return "the structure is in a register";
    if (!find_member(type, name, &member, &place->offset, 0) || !find_bare_type(&member, type))
        return "there is no such member";
    return dwarf_hasattr(&member, DW_AT_bit_size) ? "it is a bit field" : NULL;
}

static bool has_one_dimension(Dwarf_Die *type)
{
    Dwarf_Die range;
    return dwarf_tag(type) == DW_TAG_array_type &&
           (dwarf_child(type, &range) != 0 || dwarf_siblingof(&range, &range) != 0);
}

static const char *step_to_item(const char **at, Dwarf_Die *type, struct place *place)
{
    char *end;
    u64 index = (u64)strtoll(*at + 1, &end, 0);
    Dwarf_Word size;
    if (end == *at + 1 || *end != ']')
        return "an index must be a number";
    *at = end + 1;
    if (!(is_pointer(type) ? follow_pointer(place)
                           : has_one_dimension(type) && place->is_in_memory) ||
        !find_bare_type(type, type) || dwarf_aggregate_size(type, &size) != 0)
        return "only a pointer or an array of one dimension takes an index";
    place->offset = (i64)((u64)place->offset + index * size);
    return NULL;
}

/* NULL unless it is a number or a pointer. */
static char *name_scalar(Dwarf_Die *type)
{
    Dwarf_Word size, encoding = number_of(type, DW_AT_encoding);
    if ((!is_pointer(type) && dwarf_tag(type) != DW_TAG_base_type &&
         dwarf_tag(type) != DW_TAG_enumeration_type) ||
        dwarf_aggregate_size(type, &size) != 0 || !size || size > sizeof(u64))
        return NULL;
    return xasprintf("%c%d",
                     encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? 's' : 'x',
                     8 * (int)size);
}

static const char *evaluate(struct site_of_fetch at, Dwarf_Die *variable, const char *steps,
                            const char *wanted, struct probe_value *value)
{
    struct place place;
    Dwarf_Die type;
    if (!locate(at, variable, &place) || !find_bare_type(variable, &type))
        return "the compiler keeps it nowhere that a probe can read at this place";
    while (*steps) {
        const char *fault = (*steps == '[' ? step_to_item : step_to_member)(&steps, &type, &place);
        if (fault)
            return fault;
    }
    bool is_text = wanted && text_ends(wanted, "string");
    if (is_text &&
        !(is_pointer(&type) ? follow_pointer(&place)
                            : dwarf_tag(&type) == DW_TAG_array_type && place.is_in_memory))
        return "only a pointer or an array can be a string";
    AUTO_FREE char *own = name_scalar(&type);
    if (!own && (!wanted || !wanted[1]))
        return "it is not a number or a pointer, so name a member or a type";
    value->type = !wanted     ? TAKE(own)
                  : wanted[1] ? xstrdup(wanted)
                              : xasprintf("%s%s", wanted, own + 1);
    value->fetch = spell(&place);
    return NULL;
}

/* The innermost come first. */
static void collect(Dwarf_Die *scope, u64 address, die_list *variables, unsigned depth)
{
    Dwarf_Die child;
    children_each (&child, scope)
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < DEEPEST &&
            dwarf_haspc(&child, address) == 1)
            collect(&child, address, variables, depth + 1);
    children_each (&child, scope)
        if ((dwarf_tag(&child) == DW_TAG_variable ||
             dwarf_tag(&child) == DW_TAG_formal_parameter) &&
            dwarf_diename(&child) && !dwarf_hasattr(&child, DW_AT_declaration))
            vec_push(variables, child);
}

struct error *variables_fetch(const struct probed_file *file, struct probe_point *point,
                              const char *expression, const char *type, struct probe_site *site)
{
    AUTO_FREE char *name = xstrndup(expression, strcspn(expression, "-.["));
    const char *fault = "there is no such variable";
    struct probe_value value = {0};
    die_list variables = {0};
    Dwarf_Die unit, *found = NULL;
    if (point->has_scope && dwarf_diecu(&point->frame, &unit, NULL, NULL)) {
        collect(&point->scope, point->address, &variables, 0);
        collect(&unit, point->address, &variables, 0);
    }
    vec_each (variable, &variables)
        found = !found && text_equal(dwarf_diename(variable), name) ? variable : found;
    if (found)
        fault = evaluate((struct site_of_fetch){file, point}, found, expression + strlen(name),
                         type, &value);
    vec_deinit(&variables);
    if (fault)
        return error_remedy(
            error_new("cannot fetch %s in %s: %s", expression, point->function, fault),
            "-V lists the variables at a place%s.",
            point->scope.addr == point->frame.addr
                ? ""
                : ", and --no-inlines leaves out inlined copies such as this");
    vec_push(&site->values, value);
    return NULL;
}

static void put_type(buffer *text, Dwarf_Die *of, unsigned depth)
{
    Dwarf_Die type;
    if (depth > DEEPEST || !find_type(of, &type)) {
        buffer_text(text, "void");
        return;
    }
    int tag = dwarf_tag(&type);
    const char *name = dwarf_diename(&type);
    const char *keyword = tag == DW_TAG_structure_type     ? "struct "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                                                           : "";
    if (name || *keyword || tag == DW_TAG_subroutine_type) {
        buffer_printf(text, "%s%s", keyword, name ? name : *keyword ? "" : "(function_type)");
        return;
    }
    put_type(text, &type, depth + 1);
    buffer_text(text, is_pointer(&type) ? "*" : tag == DW_TAG_array_type ? "[]" : "");
}

void variables_list(const struct probed_file *file, struct probe_point *point, bool only_parameters,
                    string_vec *names, string_vec *types)
{
    die_list variables = {0};
    if (point->has_scope)
        collect(&point->scope, point->address, &variables, 0);
    vec_each (variable, &variables) {
        struct place place;
        AUTO_BUFFER type = {0};
        if ((only_parameters && dwarf_tag(variable) != DW_TAG_formal_parameter) ||
            string_vec_contains(names, dwarf_diename(variable)) ||
            !locate((struct site_of_fetch){file, point}, variable, &place))
            continue;
        vec_push(names, xstrdup(dwarf_diename(variable)));
        put_type(&type, variable, 0);
        if (types)
            vec_push(types, xstrdup(buffer_as_text(&type)));
    }
    vec_deinit(&variables);
}

/* Its one location for the whole function is in the function's own frame, and not the caller's. */
static bool is_stored_by_prologue(Dwarf_Die *parameter, bool counts_from_cfa)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
        dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
        return false;
    return ops->atom == DW_OP_fbreg ? !counts_from_cfa || (i64)ops->number < 0
                                    : ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31;
}

void variables_await(struct probe_point *point)
{
    if (!point->is_entry || !point->has_scope)
        return;
    Dwarf_Op *base;
    Dwarf_Die child;
    AUTO_FREE Dwarf_Addr *stops = NULL;
    bool must_wait = false, counts_from_cfa = find_operations(&point->frame, DW_AT_frame_base,
                                                              point->address, &base) &&
                                              base->atom == DW_OP_call_frame_cfa;
    children_each (&child, &point->frame)
        must_wait |= dwarf_tag(&child) == DW_TAG_formal_parameter &&
                     is_stored_by_prologue(&child, counts_from_cfa);
    if (must_wait && dwarf_entry_breakpoints(&point->frame, &stops) > 0)
        point->address = stops[0];
}
