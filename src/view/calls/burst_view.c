#include "view/calls/burst_view.h"

#include "view/calls/contrast_view.h"
#include "view/causes/words.h"
#include "view/names.h"

void bursts_put_sentence(buffer *text, const struct summary_view *view)
{
    const struct bursts *bursts = &view->summary->bursts;
    if (!bursts->home)
        return;
    buffer_printf(text, " Its work comes in bursts: of %s turns between waits in ",
                  printable_count(bursts->turns).text);
    brief_name_put(text, frame_name(view->symbolizer, bursts->home->site), NAME_WIDTH);
    buffer_printf(text, ", %s took %s on average, where the median takes %s. They spent ",
                  printable_count(bursts->slow.count).text,
                  printable_time(bursts->contrast.slow).text,
                  printable_time((double)bursts->median).text);
    contrast_put_chief(text, &bursts->contrast, view->symbolizer);
    bool is_usual_work = bursts->contrast.deeds.items[0].kind == DEED_COMMON_WORK;
    vec_each (deed, &bursts->contrast.deeds)
        is_usual_work &= deed->kind != DEED_OWN_WORK;
    if (is_usual_work)
        buffer_text(text, " That is either larger requests, or many with no pause between them.");
}

void bursts_print_json(struct json *json, const struct summary_view *view)
{
    const struct bursts *bursts = &view->summary->bursts;
    if (!bursts->home) {
        json_string(json, "bursts", NULL);
        return;
    }
    json_open(json, "bursts", '{');
    json_string(json, "between", frame_name(view->symbolizer, bursts->home->site));
    json_integer(json, "turns", bursts->turns);
    json_integer(json, "median_ns", bursts->median);
    json_integer(json, "max_ns", bursts->longest);
    contrast_print_json(json, &bursts->contrast, view->symbolizer);
    json_close(json, '}');
}
