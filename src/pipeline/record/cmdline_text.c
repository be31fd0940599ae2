#include "pipeline/record/cmdline_text.h"

#include "base/text.h"
#include "event/record.h"

#define ELLIPSIS " ..."
#define GAP " ... "
/* More empty arguments than this at the end are the padding of a title. */
#define MOST_EMPTY_ARGUMENTS 4

static bool continues_character(u8 byte)
{
    return (byte & 0xc0) == 0x80;
}

static void drop_middle(buffer *bytes, size_t head, size_t tail, const char *gap)
{
    memmove(bytes->items + head + strlen(gap), bytes->items + bytes->count - tail, tail);
    memcpy(bytes->items + head, gap, strlen(gap));
    bytes->count = head + strlen(gap) + tail;
}

static void shorten(buffer *line)
{
    size_t head = (LONGEST_CMDLINE - strlen(GAP)) / 2, tail = head;
    if (line->count <= LONGEST_CMDLINE)
        return;
    for (int i = 0; i < 3; i++) {
        head -= continues_character(line->items[head]);
        tail -= continues_character(line->items[line->count - tail]);
    }
    drop_middle(line, head, tail, GAP);
}

static void quote_arguments(buffer *line, buffer *raw)
{
    VEC(char *) words = {0};
    if (raw->count > 2 * LONGEST_CMDLINE)
        drop_middle(raw, LONGEST_CMDLINE, LONGEST_CMDLINE, "");
    char *text = buffer_as_text(raw);
    for (char *word = text; word <= text + raw->count; word += strlen(word) + 1)
        vec_push(&words, word);
    text_quote_command(line, words.items, words.count);
    vec_deinit(&words);
}

char *cmdline_from_raw(buffer *raw, bool *is_title)
{
    buffer line = {0};
    size_t size = raw->count;
    while (size && !raw->items[size - 1])
        size--;
    size_t ends = raw->count - size;
    bool is_one_word = !size || !memchr(raw->items, 0, size);
    *is_title = size && is_one_word && (ends != 1 || memchr(raw->items, ' ', size));
    if (is_one_word) {
        while (size && raw->items[size - 1] == ' ')
            size--;
        buffer_put(&line, raw->items, size);
    } else {
        raw->count = size + (ends && ends - 1 <= MOST_EMPTY_ARGUMENTS ? ends - 1 : 0);
        quote_arguments(&line, raw);
    }
    shorten(&line);
    return line.count ? buffer_as_text(&line) : NULL;
}

void cmdline_history_init(struct cmdline_history *history, u64 start, bool is_newborn,
                          const char *inherited)
{
    *history = (struct cmdline_history){
        .start = start, .is_newborn = is_newborn, .latest = inherited ? xstrdup(inherited) : NULL};
}

void cmdline_history_deinit(struct cmdline_history *history)
{
    vec_each (phase, &history->phases)
        free(phase->text);
    vec_deinit(&history->phases);
    free(history->latest);
    free(history->stem);
}

static void rewrite(struct cmdline_history *history, size_t first, const char *text)
{
    for (size_t i = first; i < history->phases.count; i++) {
        struct cmdline_phase *phase = &history->phases.items[i];
        free(phase->text);
        *phase = (struct cmdline_phase){phase->since, text ? xstrdup(text) : NULL, true};
    }
}

/* Cuts `stem` down to the whole words that `text` starts with too. */
static void keep_shared_words(char *stem, const char *text)
{
    size_t length = 0;
    for (size_t i = 0;; i++) {
        if ((!stem[i] || stem[i] == ' ') && (!text[i] || text[i] == ' ') && i && stem[i - 1] != ' ')
            length = i;
        if (!stem[i] || stem[i] != text[i])
            break;
    }
    stem[length] = '\0';
}

/* Titles that share no word go by the first of them, or by the last stem that they had. */
static void merge_titles(struct cmdline_history *history, const char *text)
{
    const struct cmdline_phase *first = &history->phases.items[history->first_title];
    size_t before = history->stem ? strlen(history->stem) : SIZE_MAX;
    if (!history->stem) {
        history->stem = xstrndup(first->text, LONGEST_CMDLINE - strlen(ELLIPSIS));
        for (const struct cmdline_phase *each = first; each <= vec_last(&history->phases); each++)
            keep_shared_words(history->stem, each->text);
    }
    keep_shared_words(history->stem, text);
    if (strlen(history->stem) == before)
        return;
    AUTO_FREE char *merged =
        *history->stem ? xasprintf("%s" ELLIPSIS, history->stem) : xstrdup(first->text);
    rewrite(history, history->first_title, merged);
}

static bool is_restless(const struct cmdline_history *history, const char *text, u64 now)
{
    if (history->phases.count <= history->first_title)
        return false;
    if (history->stem || history->phases.count == MOST_CMDLINE_PHASES ||
        now < history->last_change + CMDLINE_STEADY_TIME)
        return true;
    for (size_t i = history->first_title; i < history->phases.count; i++)
        if (text_equal(history->phases.items[i].text, text))
            return true;
    return false;
}

static void note_change(struct cmdline_history *history, const char *text, bool is_title, u64 now)
{
    bool is_first = !history->last_seen;
    if (is_first ||
        (history->is_newborn && history->last_seen < history->start + CMDLINE_SETTLING_TIME)) {
        vec_extend_to(&history->phases, 1);
        history->phases.items[0].since = history->start;
        history->first_title = !is_title && !history->latest;
        rewrite(history, 0, text);
    } else if (is_restless(history, text, now)) {
        merge_titles(history, text);
    } else {
        vec_push(&history->phases, (struct cmdline_phase){now, xstrdup(text), true});
    }
    free(history->latest);
    history->latest = xstrdup(text);
    history->last_change = now;
}

void cmdline_history_note(struct cmdline_history *history, const char *text, bool is_title, u64 now)
{
    if (!history->latest || !text_equal(history->latest, text))
        note_change(history, text, is_title, now);
    history->last_seen = now;
}

void cmdline_history_withdraw(struct cmdline_history *history)
{
    rewrite(history, 0, NULL);
}
