#include "view/cores.h"

#include "base/printable.h"

void core_shares_put(buffer *line, const core_shares *shares, bool of_time)
{
    vec_each (share, shares) {
        buffer_printf(line, "%s%.1f%% ", share == shares->items ? "" : ", ",
                      core_share_percent(shares, share, of_time));
        printable_put(line, share->part->pmu);
    }
}

void core_shares_put_json(struct json *json, const core_shares *shares, bool with_time)
{
    if (!shares->count)
        return;
    json_open(json, "parts", '[');
    vec_each (share, shares) {
        json_open(json, NULL, '{');
        json_string(json, "event", share->part->name);
        json_string(json, "pmu", share->part->pmu);
        json_integer(json, "samples", share->weight.samples);
        json_integer(json, "period", share->weight.period);
        json_number(json, "percent", core_share_percent(shares, share, false), 4);
        if (with_time && core_shares_are_timed(shares))
            json_number(json, "time_percent", core_share_percent(shares, share, true), 4);
        else if (with_time)
            json_string(json, "time_percent", NULL);
        json_close(json, '}');
    }
    json_close(json, ']');
}
