/* "thread;main;hot 123": a line for each stack, as flamegraph.pl and its kin read. */
#include <inttypes.h>

#include "base/printable.h"
#include "view/export/export.h"

void export_folded(struct out *out, const struct export *export)
{
    struct named_stacks stacks = {.ignores_files = true};
    u32_vec leaves = {0}, path = {0};
    string_vec texts = {0};
    named_stacks_add(&stacks, &export->selection, true, &leaves);
    AUTO_FREE u64 *weights = named_stacks_weigh(&stacks, &export->selection, &leaves);
    vec_each (name, &stacks.names) {
        buffer text = {0};
        printable_put(&text, name->key.text);
        vec_each (byte, &text)
            *byte = *byte == ';' ? ':' : *byte;
        vec_push(&texts, buffer_as_text(&text));
    }
    for (u32 node = 1; node < stacks.nodes.count && !out->failure; node++) {
        if (!weights[node])
            continue;
        named_stacks_path(&stacks, node, &path);
        vec_each (name, &path) {
            buffer_text(&out->text, texts.items[*name]);
            buffer_u8(&out->text, name == vec_last(&path) ? ' ' : ';');
        }
        out_line(out, "%" PRIu64, weights[node]);
    }
    string_vec_deinit(&texts);
    vec_deinit(&leaves);
    vec_deinit(&path);
    named_stacks_deinit(&stacks);
}
