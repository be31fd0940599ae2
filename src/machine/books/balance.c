#include "machine/books/balance.h"

#include "base/clock.h"

#define LEAST_PERCENT 5.0
/* The kernel splits CPU time by its ticks, which is rough; and any program spends some there. */
#define LEAST_KERNEL_PERCENT 10.0
#define LEAST_TIME (20 * MILLISECOND)
#define LEAST_PERIODS 5

static u64 take(u64 *rest, u64 most)
{
    u64 taken = MIN(*rest, most);
    *rest -= taken;
    return taken;
}

/* A clock counts on in the kernel, where its samples are dropped. A hardware counter stops. */
static void share_event_time(const struct balance_facts *facts, struct books *books)
{
    const struct event_account *account = &facts->account;
    u64 *unsampled = books->unsampled;
    u64 kernel = facts->kernel == KERNEL_SAMPLED
                     ? 0
                     : part_of(account->ran, facts->target.kernel,
                               facts->target.user + facts->target.kernel);
    u64 counted = account->ran - (facts->counts_time ? 0 : kernel);
    u64 sampled = facts->counts_time
                      ? facts->periods
                      : part_of(counted, MIN(facts->periods, account->count), account->count);
    u64 rest = counted - MIN(counted, sampled);
    u64 made_up = take(&rest, facts->surplus);
    unsampled[GAP_LOST] = take(&rest, facts->samples ? part_of(sampled, facts->lost, facts->samples)
                                                     : facts->lost * books->period);
    unsampled[GAP_THROTTLED] = take(&rest, facts->throttled_time);
    unsampled[GAP_KERNEL] = facts->counts_time ? take(&rest, kernel) : kernel;
    unsampled[GAP_SHORT_THREADS] = take(&rest, facts->most_in_tails);
    unsampled[GAP_NO_COUNTER] = account->missed;
    /* The process's clock lacks children that it left running, and then says little of the split.
     */
    if (facts->counts_time && facts->kernel != KERNEL_SAMPLED &&
        facts->target.user + facts->target.kernel < account->ran / 2)
        unsampled[GAP_KERNEL] += take(&rest, rest);
    /* While the kernel seeks a counter's rate, a sample's period is only about what has passed. */
    books->sampled_time = sampled + (facts->counts_time ? 0 : rest + made_up);
}

static u64 explained(const struct books *books)
{
    u64 sum = books->sampled_time;
    for (enum gap_cause cause = 0; cause < GAP_STATE; cause++)
        sum += books->unsampled[cause];
    return sum;
}

static void share_target_time(const struct balance_facts *facts, struct books *books)
{
    u64 whole = facts->target.is_whole ? facts->target.user + facts->target.kernel : 0;
    u64 followed = facts->account.ran + facts->account.missed;
    u64 rest = whole - MIN(whole, explained(books));
    u64 outside = take(&rest, whole - MIN(whole, followed));
    if (facts->has_privileged)
        books->unsampled[GAP_PRIVILEGED] = MAX(outside, facts->privileged_time);
    else
        books->unsampled[GAP_OUTSIDE] = outside;
    books->unsampled[facts->kernel == KERNEL_SAMPLED ? GAP_UNKNOWN : GAP_KERNEL] += rest;
}

void balance(const struct balance_facts *facts, struct books *books)
{
    share_event_time(facts, books);
    share_target_time(facts, books);
    if (facts->kernel == KERNEL_UNWANTED)
        books->unsampled[GAP_KERNEL] = books->unsampled[GAP_OUTSIDE] = 0;
    books->cpu_time = explained(books);
}

bool balance_warns(const struct books *books, enum gap_cause cause)
{
    u64 time = books->unsampled[cause];
    bool is_kernels = cause == GAP_KERNEL || cause == GAP_OUTSIDE || cause == GAP_UNKNOWN;
    return time >= MAX(LEAST_TIME, LEAST_PERIODS * books->period) &&
           percent_of(time, books->cpu_time) >= (is_kernels ? LEAST_KERNEL_PERCENT : LEAST_PERCENT);
}

bool balance_has_row(const struct books *books, enum gap_cause cause)
{
    for (enum gap_cause other = 0; other < GAP_STATE && cause != GAP_STATE; other++)
        if (balance_warns(books, other))
            return true;
    return cause == GAP_PRIVILEGED || balance_warns(books, cause);
}
