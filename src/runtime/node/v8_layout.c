#include "runtime/node/v8_layout.h"

#include "base/text.h"

#define VERSION(major, minor) ((major)*100 + (minor))
#define OLDEST VERSION(10, 1)
#define NEWEST VERSION(14, 6)
#define SMALLEST_BUILTINS (512 * KIB)
#define LARGEST_CONSTANT 4096

#define ROW(member, start)                                                                         \
    {                                                                                              \
        start, offsetof(struct v8_layout, member)                                                  \
    }

/* By the start of a name, which goes on with the type. Rows that share a member are alternatives.
 */
static const struct row {
    const char *start;
    size_t place;
} rows[] = {
    ROW(tagged_size, "TaggedSize$"),
    ROW(smi_shift, "SmiShiftSize$"),
    ROW(map_type, "class_Map__instance_type__"),
    ROW(string_length, "class_String__length__"),
    ROW(string_chars, "class_SeqOneByteString__chars__"),
    ROW(first_nonstring, "FirstNonstringType$"),
    ROW(code_type, "type_Code__"),
    ROW(function_type, "type_JSFunction__"),
    ROW(last_function_type, "LastJSFunctionType$"),
    ROW(shared_type, "type_SharedFunctionInfo__"),
    ROW(script_type, "type_Script__"),
    ROW(scope_type, "type_ScopeInfo__"),
    ROW(bytecode_type, "type_BytecodeArray__"),
    ROW(byte_array_type, "type_ByteArray__"),
    ROW(trusted_bytes_type, "type_TrustedByteArray__"),
    ROW(has_instruction_streams, "type_InstructionStream__"),
    ROW(function_shared, "class_JSFunction__shared__"),
    ROW(shared_name, "class_SharedFunctionInfo__name_or_scope_info__"),
    ROW(shared_script, "class_SharedFunctionInfo__script_"),
    ROW(shared_flags, "class_SharedFunctionInfo__flags__"),
    ROW(script_source, "class_Script__source__"),
    ROW(script_name, "class_Script__name__"),
    ROW(scope_locals, "scopeinfo_idx_ncontextlocals$"),
    ROW(scope_variables, "scopeinfo_idx_first_vars$"),
    ROW(bytecode_data, "class_BytecodeArray__data__"),
    ROW(code_start, "class_Code__instruction_start__"),
    ROW(code_size, "class_Code__instruction_size__"),
    ROW(code_flags, "class_Code__flags__"),
    ROW(code_deopt, "class_Code__deoptimization_data__"),
    ROW(code_positions, "class_Code__source_position_table__"),
    ROW(baseline_kind, "CodeKindBaseline$"),
    ROW(first_script_kind, "CodeKindInterpretedFunction$"),
    ROW(deopt_literals, "DeoptimizationDataLiteralArrayIndex$"),
    ROW(deopt_shared, "DeoptimizationDataSharedFunctionInfo"),
    ROW(deopt_shared, "DeoptimizationDataWrappedSharedFunctionInfo"),
    ROW(deopt_inlinings, "DeoptimizationDataInliningPositionsIndex$"),
    ROW(fp_function, "off_fp_function$"),
    ROW(fp_bytecode, "off_fp_bytecode_array$"),
    ROW(fp_offset, "off_fp_bytecode_offset$"),
    ROW(bytecode_register, "InterpreterBytecodeArrayRegister$"),
    ROW(offset_register, "InterpreterBytecodeOffsetRegister$"),
    ROW(closure_register, "JSFunctionRegister$"),
    ROW(builtin_exit, "frametype_BuiltinExitFrame$"),
};

struct survey {
    struct v8_build *build;
    struct code_reader file;
};

static i32 *member_of(struct v8_layout *layout, const struct row *row)
{
    return (i32 *)((u8 *)layout + row->place);
}

/* A $ stands for the name's end. */
static bool matches(const char *name, const char *start)
{
    size_t length = strcspn(start, "$");
    return strncmp(name, start, length) == 0 && (!start[length] || !name[length]);
}

/* One that is 0 may lie past the file's end. */
static i32 constant_at(const struct survey *survey, struct export symbol)
{
    i32 value = 0;
    survey->file.read(survey->file.context, symbol.address, (u8 *)&value, sizeof(value));
    return value > -LARGEST_CONSTANT && value < LARGEST_CONSTANT ? value : V8_ABSENT;
}

static void note_export(void *context, const char *name, struct export symbol)
{
    const struct survey *survey = context;
    struct v8_build *build = survey->build;
    size_t count = symbol.size / ARRAY_SIZE(build->bytecode_sizes);
    if (text_starts(name, "v8dbg_")) {
        array_each (row, rows)
            if (matches(name + strlen("v8dbg_"), row->start))
                *member_of(&build->layout, row) = constant_at(survey, symbol);
    } else if (text_equal(name, "_ZN2v88internal7Version6major_E")) {
        build->layout.major = constant_at(survey, symbol);
    } else if (text_equal(name, "_ZN2v88internal7Version6minor_E")) {
        build->layout.minor = constant_at(survey, symbol);
    } else if (symbol.size <= sizeof(build->operand_counts) &&
               text_equal(name, "_ZZN2v88internal29TranslationOpcodeOperandCountENS0_"
                                "17TranslationOpcodeEE6counts")) {
        build->operation_count = (u32)(survey->file.read(survey->file.context, symbol.address,
                                                         (u8 *)build->operand_counts, symbol.size) /
                                       sizeof(u32));
    } else if (count <= V8_MOST_BYTECODES &&
               text_equal(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
        for (size_t i = 0; i < ARRAY_SIZE(build->bytecode_sizes); i++)
            survey->file.read(survey->file.context, symbol.address + i * count,
                              build->bytecode_sizes[i], count);
    }
}

static void unless_given(i32 *member, i32 value)
{
    *member = *member == V8_ABSENT ? value : *member;
}

/* What some versions leave out. V8 12 has moved code and bytecode into a space of their own. */
static void complete(struct v8_layout *layout)
{
    bool is_trusted = layout->trusted_bytes_type != V8_ABSENT;
    unless_given(&layout->trusted_bytes_type, layout->byte_array_type);
    unless_given(&layout->has_instruction_streams, 0);
    unless_given(&layout->last_function_type, layout->function_type + 16);
    unless_given(&layout->code_deopt, is_trusted ? 8 : 16);
    unless_given(&layout->code_positions, is_trusted ? 16 : 24);
    layout->bytecode_positions = is_trusted ? 24 : 32;
    if (layout->major == 10 || VERSION(layout->major, layout->minor) == VERSION(11, 3)) {
        unless_given(&layout->code_start, 40);
        unless_given(&layout->code_flags, 48);
        unless_given(&layout->code_size, 56);
        unless_given(&layout->deopt_literals, 2);
        unless_given(&layout->deopt_shared, 6);
        unless_given(&layout->deopt_inlinings, 7);
    }
}

/* They have no CFI, and nothing else that is so large lacks it. A stripped file has no other sign.
 */
static struct address_range find_builtins(struct image *image)
{
    const struct fde_index *index = image_frame_index(image);
    struct address_range largest = {0};
    for (size_t i = 1; i < index->entries.count; i++) {
        const struct fde_entry *before = &index->entries.items[i - 1];
        struct address_range gap = {before->start + before->size, before[1].start};
        if (gap.end > gap.start &&
            gap.end - gap.start > MAX(largest.end - largest.start, SMALLEST_BUILTINS))
            largest = gap;
    }
    return largest;
}

void v8_build_read(struct image *image, struct v8_build *build)
{
    array_each (row, rows)
        *member_of(&build->layout, row) = V8_ABSENT;
    exports_visit(image->file, note_export, &(struct survey){build, elf_file_code(image->file)});
    build->layout.major = MAX(build->layout.major, 0);
    build->layout.minor = MAX(build->layout.minor, 0);
    complete(&build->layout);
    build->builtins = find_builtins(image);
}

char *v8_build_refusal(const struct v8_build *build)
{
    struct v8_layout layout = build->layout;
    i32 version = VERSION(layout.major, layout.minor);
    if (version < OLDEST || version > NEWEST)
        return xasprintf("node with V8 %d.%d", layout.major, layout.minor);
    array_each (row, rows)
        if (*member_of(&layout, row) == V8_ABSENT)
            return xasprintf("a build of node that lacks v8dbg_%.*s", (int)strcspn(row->start, "$"),
                             row->start);
    return layout.tagged_size != WORD || layout.smi_shift != 31
               ? xstrdup("a build of node with compressed pointers")
           : !build->builtins.end ? xstrdup("a build of node whose builtins cannot be found")
                                  : NULL;
}
