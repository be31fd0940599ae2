/* "thread;main;hot 123": a line for each stack, as flamegraph.pl and its kin read. */
#include <inttypes.h>

#include "base/printable.h"
#include "view/export/export.h"

void export_folded(struct out *out, const struct export *export)
{
    struct name_tree stacks;
    u32_vec leaves = {0}, path = {0};
    name_tree_init(&stacks, NAMING_BY_TEXT);
    name_tree_add(&stacks, &export->selection, true, &leaves);
    AUTO_FREE u64 *weights = name_tree_weigh(&stacks, &export->selection, &leaves);
    AUTO_FREE char **texts = xzalloc(stacks.names.count + 1, sizeof(*texts));
    for (size_t i = 0; i < stacks.names.count; i++) {
        buffer text = {0};
        printable_put(&text, stacks.names.items[i].key.text);
        vec_each (byte, &text)
            *byte = *byte == ';' ? ':' : *byte;
        texts[i] = buffer_as_text(&text);
    }
    for (u32 node = 1; node < stacks.nodes.count && !out->failure; node++) {
        if (!weights[node])
            continue;
        name_tree_path(&stacks, node, &path);
        vec_each (name, &path) {
            buffer_text(&out->text, texts[*name]);
            buffer_u8(&out->text, name == vec_last(&path) ? ' ' : ';');
        }
        out_line(out, "%" PRIu64, weights[node]);
    }
    for (size_t i = 0; i < stacks.names.count; i++)
        free(texts[i]);
    vec_deinit(&leaves);
    vec_deinit(&path);
    name_tree_deinit(&stacks);
}
