#include "view/text/self_test_view.h"

#include "view/json.h"
#include "view/text/prose.h"

#define CHECK_INDENT 11
#define FACT_INDENT 10
#define TEXT_WIDTH 100

static const char *const outcome_names[OUTCOME_COUNT] = {"pass", "fail", "skipped"};

/* The caller frees. */
static char *describe(const struct judgement *judgement)
{
    buffer text = {0};
    if (judgement->expected)
        buffer_printf(&text, "expected %s; got %s", judgement->expected, judgement->got);
    if (judgement->reason)
        buffer_printf(&text, "%s%s", text.count ? "; " : "", judgement->reason);
    return buffer_as_text(&text);
}

static void print_fact(struct out *out, const char *key, const char *text)
{
    buffer_printf(&out->text, "%-*s", FACT_INDENT, key);
    prose_print(out, text, 0, FACT_INDENT, TEXT_WIDTH - FACT_INDENT);
}

void self_test_print_text(struct out *out, const struct self_test_results *results)
{
    vec_each (check, &results->checks) {
        AUTO_FREE char *text = describe(&check->judgement);
        out_line(out, "  %-*s%s", CHECK_INDENT - 2, outcome_names[check->judgement.outcome],
                 check->title);
        prose_print(out, text, CHECK_INDENT + 2, CHECK_INDENT + 2, TEXT_WIDTH);
    }
    out_line(out, "\nTo paste into a report:\n\n```");
    vec_each (fact, &results->facts)
        print_fact(out, fact->key, fact->text);
    vec_each (warning, &results->warnings)
        print_fact(out, "warning", *warning);
    vec_each (check, &results->checks) {
        if (check->judgement.outcome == OUTCOME_PASS)
            continue;
        AUTO_FREE char *text = describe(&check->judgement);
        AUTO_FREE char *line = xasprintf("%s: %s", check->id, text);
        print_fact(out, outcome_names[check->judgement.outcome], line);
    }
    out_line(out, "%-*s%zu passed, %zu failed, %zu skipped\n```", FACT_INDENT, "result",
             self_test_count(results, OUTCOME_PASS), self_test_count(results, OUTCOME_FAIL),
             self_test_count(results, OUTCOME_SKIP));
}

void self_test_print_json(struct out *out, const struct self_test_results *results)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "checks", '[');
    vec_each (check, &results->checks) {
        json_open(&json, NULL, '{');
        json_string(&json, "check", check->id);
        json_string(&json, "outcome", outcome_names[check->judgement.outcome]);
        json_string(&json, "expected", check->judgement.expected);
        json_string(&json, "got", check->judgement.got);
        json_string(&json, "reason", check->judgement.reason);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "machine", '{');
    vec_each (fact, &results->facts)
        json_string(&json, fact->key, fact->text);
    json_close(&json, '}');
    json_strings(&json, "warnings", &results->warnings);
    json_close(&json, '}');
}
