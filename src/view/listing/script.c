#include "view/listing/script.h"

static void add_line(struct listing *listing, u32 number, const char *source,
                     const struct weight *weights)
{
    const char *text = number
                           ? arena_printf(&listing->texts, "%5u  %s", number, source ? source : "")
                           : "       (its line is not known)";
    listing_add(listing, (struct listing_row){LISTING_SOURCE, number, text, false}, weights);
}

void listing_add_script(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    const struct module *module = annotation->site.module;
    const text_lines none = {0}, *lines = listing->style->shows_source
                                              ? &listing_source_file(listing, module->path)->lines
                                              : &none;
    u32_vec sampled = {0}, chosen = {0};
    size_t next = 0;
    vec_each (line, &annotation->script_lines)
        if (line->number)
            vec_push(&sampled, line->number);
    if (sampled.count < annotation->script_lines.count)
        add_line(listing, 0, NULL, annotation_weights(annotation, next++));
    script_choose_lines(lines, annotation->name, annotation->first_line, &sampled, &chosen);
    vec_each (number, &chosen) {
        bool has_cost = next < annotation->script_lines.count &&
                        annotation->script_lines.items[next].number == *number;
        const char *source = text_line(lines, *number);
        if (lines->count && number > chosen.items && number[-1] + 1 < *number)
            listing_add(listing, (struct listing_row){LISTING_REMARK, 0, "  ...", false}, NULL);
        if (source || has_cost)
            add_line(listing, *number, source,
                     has_cost ? annotation_weights(annotation, next++) : NULL);
    }
    vec_deinit(&sampled);
    vec_deinit(&chosen);
}
