#include "base/clock.h"
#include "base/text.h"
#include "event/hybrid/parts.h"
#include "view/causes/cause_view.h"
#include "view/causes/words.h"
#include "view/names.h"

#define MOST_CALLERS 3
#define FEWEST_SAMPLES 50
#define SMALL_CAUSE 0.25 /* of the whole */
#define NOTABLY_MORE 1.02
#define NEARLY_ALL 0.85

static bool is_of_go_runtime(const struct summary_view *view, const struct culprit *culprit)
{
    return culprit->place && culprit->frame != NO_FRAME &&
           text_starts(frame_name(view->symbolizer, culprit->frame), "runtime.");
}

static void put_callers(buffer *line, const struct summary_view *view,
                        const struct culprit *culprit)
{
    for (size_t i = 0; i < MIN(culprit->callers.count, MOST_CALLERS); i++) {
        buffer_text(line, i ? " <- " : ", called from ");
        if (i)
            brief_name_put(line, frame_name(view->symbolizer, culprit->callers.items[i]),
                           NAME_WIDTH);
        else
            frame_put(line, view->symbolizer, culprit->callers.items[i], NAME_WIDTH);
    }
}

static void put_share(buffer *text, const struct summary_view *view, const struct culprit *chief)
{
    const struct cause *cause = &view->summary->cause;
    double percent = MIN(100 * chief->time / cause->whole, 100);
    const char *subject = cause->is_in_callees ? "With all that it calls, it" : "It";
    if (cause->saving < 0) {
        buffer_printf(text, ": %s.", culprit_activity(chief));
        return;
    }
    if (view->summary->inquiry.kind != INQUIRY_OF_PATH)
        buffer_printf(text, ". %s has %.0f%% of the busy threads' wall time",
                      cause->victims.count ? "With those that wait for it, it" : subject, percent);
    else
        buffer_printf(text, ". %s takes %s, %.0f%% of the wall time", subject,
                      time_text(chief->time).text, percent);
    if (chief->place)
        buffer_printf(text, ", and spends that %s%s", culprit_activity(chief),
                      chief->place->key.kind == WAIT_IO &&
                              chief->time > NOTABLY_MORE * (double)chief->place->time &&
                              view->summary->inquiry.kind == INQUIRY_OF_PATH
                          ? ", or in the kernel for that"
                          : "");
    buffer_u8(text, '.');
}

static void put_saving(buffer *text, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    double percent = 100 * ns_to_seconds((u64)cause->saving) / view->summary->evidence.wall;
    double time = cause->rows.items[0].time;
    if (view->summary->inquiry.kind != INQUIRY_OF_PATH)
        buffer_printf(text, " Without it the same work could take up to %.0f%% less time.",
                      percent);
    else if (cause->saving > NEARLY_ALL * time)
        buffer_printf(text, " Removing it would save at most %s.", time_text(cause->saving).text);
    else
        buffer_printf(text,
                      " Removing it would save about %s, as the work that ran beside it would "
                      "then be waited for; and at most %s.",
                      time_text(cause->saving).text, time_text(time).text);
}

static void put_many_runs(buffer *text, const struct cause *cause)
{
    const struct culprit *longest = cause->rows.items;
    AUTO_FREE char *program =
        xstrndup(longest->brief_command, strcspn(longest->brief_command, " "));
    buffer_printf(text, " The cause is %u runs of ", cause->runs);
    printable_put_short(text, program, NAME_WIDTH);
    buffer_printf(text,
                  ": they take %s, %.0f%% of the wall time, and removing them would save at most "
                  "that. The longest, at %s, is ",
                  time_text(cause->runs_time).text, MIN(100 * cause->runs_time / cause->whole, 100),
                  time_text(longest->time).text);
    culprit_put_command(text, longest);
    buffer_u8(text, '.');
}

/* A database's locks are held for all of a transaction, so no one function of it is to blame. */
static bool is_of_own_lock(const struct summary_view *view)
{
    const struct place *lock = view->summary->cause.lock;
    return lock && lock->key.kind == WAIT_OWN_LOCK &&
           view->summary->inquiry.kind == INQUIRY_OF_SERVER;
}

static void put_cause(buffer *text, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct cause *cause = &summary->cause;
    const struct culprit *chief = cause->rows.items;
    const char *leaf = frame_name(view->symbolizer, chief->leaf);
    bool is_held = cause->lock && chief->place != cause->lock &&
                   !(chief->place && chief->place->key.kind == WAIT_INTERPRETER_LOCK);
    bool interprets = is_held && cause->lock->key.kind == WAIT_INTERPRETER_LOCK && !chief->place;
    buffer_text(text, cause->saving < 0                  ? " The longest wait is in "
                      : summary->bound >= BOUND_RUNQUEUE ? " The work that needs it is mainly in "
                      : is_held && is_of_own_lock(view)  ? " Its largest part goes to a holder in "
                      : interprets                       ? " Its chief holder is "
                      : chief->time < SMALL_CAUSE * cause->whole
                          ? " The largest part of the time goes to "
                      : cause->lock && !is_held ? " Who held it is unknown. The wait is in "
                                                : " The cause is ");
    culprit_put(text, view, chief);
    put_callers(text, view, chief);
    buffer_text(text, cause->has_other_callers ? " and from elsewhere" : "");
    if (chief->kind == SUSPECT_WORK && leaf && leaf != frame_name(view->symbolizer, chief->frame) &&
        (chief->has_helper ||
         function_is_library(symbolizer_function(view->symbolizer, chief->leaf)))) {
        buffer_text(text, chief->has_helper ? ", working in " : ", often in ");
        brief_name_put(text, leaf, NAME_WIDTH);
    }
    if (chief->kind != SUSPECT_COMMAND && cause->is_in_child) {
        buffer_text(text, ", in ");
        culprit_put_command(text, chief);
    }
    put_share(text, view, chief);
    if (cause->saving >= 0 && summary->bound < BOUND_RUNQUEUE && !is_of_go_runtime(view, chief) &&
        !(chief->frame != NO_FRAME &&
          function_is_runtimes_job(symbolizer_function(view->symbolizer, chief->frame))))
        put_saving(text, view);
}

static void put_lock(buffer *text, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    const struct place *lock = cause->lock;
    if (lock->key.kind == WAIT_OWN_LOCK) {
        buffer_text(text, " They wait in ");
        frame_put(text, view->symbolizer, lock->site, NAME_WIDTH);
        buffer_text(text, text_equal(frame_name(view->symbolizer, lock->site), "ProcSleep")
                              ? ", for locks on rows or tables."
                              : ".");
        if (is_of_own_lock(view))
            buffer_printf(
                text,
                " That contention is the cause: it has %.0f%% of the busy threads' wall time.",
                MIN(100 * (double)lock->time / cause->whole, 100));
    } else if (lock->key.kind == WAIT_INTERPRETER_LOCK) {
        buffer_printf(text, " The lock is %s, which lets one thread of a process run %s at a time.",
                      cause->lock_name, language_facts(lock->language)->name);
    } else if (cause->lock_name) {
        buffer_printf(text, " The %s is ", wait_kind_name(lock->key.kind));
        printable_put_short(text, cause->lock_name, 2 * NAME_WIDTH);
        buffer_u8(text, '.');
    }
}

/* A recording that lacks its threads' lives shows only where most of the time was. */
static void put_without_causes(buffer *text, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct place *wait = summary->waits.count ? summary->waits.items : NULL;
    if (wait && bound_is_about(summary->bound, wait->key.kind) && wait->site != NO_FRAME) {
        buffer_text(text, " The longest wait is in ");
        frame_put(text, view->symbolizer, wait->site, NAME_WIDTH);
        buffer_u8(text, '.');
    } else if (summary->bound && summary->bound <= BOUND_PAGE_FAULTS && summary->functions.count &&
               !summary->functions.items[0].is_gap && summary->total.samples >= FEWEST_SAMPLES &&
               !event_is_of_one_kind(&view->recording->events.events.items[summary->event])) {
        buffer_text(text, " The hottest function is ");
        brief_name_put(text,
                       view->symbolizer->functions.items[summary->functions.items[0].function].name,
                       NAME_WIDTH);
        buffer_u8(text, '.');
    }
}

static void put_runtime(buffer *text, const struct summary *summary)
{
    struct runtime_time time = summary->runtime;
    if (!runtime_time_dominates(time) || bound_is_waiting(summary->bound) ||
        summary->total.samples < FEWEST_SAMPLES)
        return;
    if (time.collector > time.compiler)
        buffer_printf(text,
                      " The garbage collector dominates, with %.0f%% of the CPU time: the program "
                      "allocates too much, or its heap is too small for what it keeps.",
                      time.collector);
    else
        buffer_printf(text,
                      " The compiler dominates, with %.0f%% of the CPU time: the program is still "
                      "warming up.",
                      time.compiler);
}

char *cause_paragraph(const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct cause *cause = &summary->cause;
    AUTO_FREE char *sentence = bound_sentence(summary->bound, &summary->evidence);
    buffer text = {0};
    buffer_text(&text, sentence);
    if (bound_is_waiting(summary->bound) && evidence_is_idle(&summary->evidence))
        buffer_text(&text, " If it is a server, it is idle: put load on it.");
    put_runtime(&text, summary);
    if (summary->inquiry.kind == INQUIRY_NONE) {
        put_without_causes(&text, view);
        return buffer_as_text(&text);
    }
    if (cause->lock)
        put_lock(&text, view);
    if (cause->is_found && is_of_go_runtime(view, cause->rows.items) &&
        summary->bound == BOUND_SLEEP)
        buffer_text(&text,
                    " Go's runtime waits for a timer, as every goroutine sleeps or waits for "
                    "one that does. Go's mutex and block profiles say which.");
    else if (cause->runs)
        put_many_runs(&text, cause);
    else if (cause->is_found)
        put_cause(&text, view);
    if (cause->is_found && cause->is_inferred)
        buffer_text(&text, " Who woke whom was inferred.");
    if (!cause->is_found && cause->rows.count && cause->rows.items[0].kind == SUSPECT_UNSAMPLED)
        buffer_text(&text, " No sample saw most of that time, so the code cannot be named.");
    const struct place *timer = summary->inquiry.timer == NO_PLACE
                                    ? NULL
                                    : inquiry_place(&summary->inquiry, summary->inquiry.timer);
    if (timer && timer->site != NO_FRAME) {
        buffer_text(&text, " The run itself lasts as long as a sleep in ");
        frame_put(&text, view->symbolizer, timer->site, NAME_WIDTH);
        buffer_u8(&text, '.');
    }
    return buffer_as_text(&text);
}
