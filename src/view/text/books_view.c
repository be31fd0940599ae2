#include "view/text/books_view.h"

void books_print_json(struct json *json, const struct books *books)
{
    if (!books->cpu_time)
        return;
    json_open(json, "cpu_time", '{');
    json_integer(json, "total_ns", books->cpu_time);
    json_integer(json, "sampled_ns", books->sampled_time);
    json_open(json, "not_sampled_ns", '{');
    for (enum gap_cause cause = 0; cause < GAP_STATE; cause++)
        json_integer(json, gap_key(cause), books->unsampled[cause]);
    json_close(json, '}');
    json_close(json, '}');
}
