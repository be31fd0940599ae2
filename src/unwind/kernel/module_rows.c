#include "unwind/kernel/module_rows.h"

#include "unwind/kernel/cfi_rows.h"
#include "unwind/kernel/code_rows.h"

#define SMALLEST_GAP_READ 32 /* a smaller one is padding */

/* Returns whether there was any CFI. */
static bool add_code(struct rows *rows, struct module *module, enum gaps gaps)
{
    const struct fde_index *index = image_frame_index(module->image);
    struct fde_program program;
    bool has_cfi = false;
    for (u64 at = rows->start; at < rows->end; at = program.range.end) {
        if (fde_index_read(index, at, &program)) {
            cfi_rows_add(rows, &program);
            has_cfi = true;
        } else if (gaps == GAPS_READ &&
                   program.range.end - program.range.start >= SMALLEST_GAP_READ) {
            code_rows_add(rows, module, program.range);
        } else {
            rows_add(rows, at,
                     gaps == GAPS_BY_FP ? table_rule_of_frame_pointer(rows->numbers->arch)
                                        : (struct table_rule){0});
        }
    }
    return has_cfi;
}

bool module_rows_make(struct rows *rows, struct module *module, u64 start, u64 end, enum gaps gaps)
{
    bool has_cfi = false;
    rows->rows.count = 0;
    vec_push(&rows->rows, (struct row){start, 0});
    vec_each (segment, &module->image->file->segments) {
        u64 from = MAX(start, segment->p_offset);
        u64 to = MIN(end, segment->p_offset + segment->p_filesz);
        rows->bias = segment->p_vaddr - segment->p_offset;
        rows->start = from + rows->bias;
        rows->end = to + rows->bias;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || from >= to)
            continue;
        has_cfi |= add_code(rows, module, gaps);
        if (to < end)
            vec_push(&rows->rows, (struct row){to, 0});
    }
    return has_cfi;
}
