#include "view/listing/listing.h"

#include "view/listing/instructions.h"
#include "view/listing/lines.h"
#include "view/listing/script.h"

void listing_init(struct listing *listing, const struct annotation *annotation,
                  const struct listing_style *style, struct source_files *sources)
{
    *listing = (struct listing){.annotation = annotation, .style = style, .sources = sources};
    if (annotation->is_script) {
        listing_add_script(listing);
        return;
    }
    if (style->only_lines)
        listing_add_lines(listing);
    else
        listing_add_instructions(listing);
    if (!annotation->frames.count && (style->shows_source || style->only_lines))
        vec_push(&listing->problems,
                 xasprintf(
                     "%s has no source lines here: build it with -g, or install its debug package.",
                     annotation->site.module->label));
}

void listing_deinit(struct listing *listing)
{
    vec_deinit(&listing->rows);
    vec_deinit(&listing->weights);
    string_vec_deinit(&listing->problems);
    arena_deinit(&listing->texts);
}
