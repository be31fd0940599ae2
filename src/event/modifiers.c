#include "event/modifiers.h"

#include "base/text.h"

#define MAX_PRECISION 3

bool modifiers_are_valid(const char *letters)
{
    return !letters[strspn(letters, "ukhpPGHIDeSW")];
}

struct error *modifiers_apply(struct event *event, const char *letters)
{
    struct perf_event_attr *attr = &event->attr;
    unsigned precision = 0;
    for (const char *at = letters; *at; at++)
        precision += *at == 'p';
    if (!modifiers_are_valid(letters) || precision > MAX_PRECISION)
        return error_remedy(error_usage("bad modifiers '%s' in event '%s'", letters, event->name),
                            "They are u (user), k (kernel), p to ppp (precise), P (most precise), "
                            "G (guest), H (host), I (not idle), D (pinned), e (exclusive), and on "
                            "a group S (sample its first) and W (weak).");
    if (strpbrk(letters, "ukh")) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle |= strchr(letters, 'I') != NULL;
    attr->pinned |= strchr(letters, 'D') != NULL;
    attr->exclusive |= strchr(letters, 'e') != NULL;
    event->reads_group = strchr(letters, 'S');
    event->weak_group = strchr(letters, 'W');
    event->most_precise = strchr(letters, 'P');
    if (precision || event->most_precise)
        attr->precise_ip = event->most_precise ? MAX_PRECISION : precision & MAX_PRECISION;
    return NULL;
}

static char *join(const char *stem, size_t length, const char *letters)
{
    bool needs_colon = *letters && (!length || stem[length - 1] != '/');
    return xasprintf("%.*s%s%s", (int)length, stem, needs_colon ? ":" : "", letters);
}

void event_name_set(struct event *event, char *stem, const char *letters)
{
    event->stem = strlen(stem);
    event_rename(event, join(stem, event->stem, letters));
    free(stem);
}

const char *event_modifiers(const struct event *event)
{
    const char *letters = event->name + event->stem;
    return letters + (*letters == ':');
}

/* Drops the letters in `dropped`, but for the first `spared` of them. */
static void rewrite(struct event *event, const char *dropped, unsigned spared, const char *added)
{
    AUTO_BUFFER letters = {0};
    for (const char *letter = event_modifiers(event); *letter; letter++)
        if (!strchr(dropped, *letter) || (spared && spared--))
            buffer_u8(&letters, (u8)*letter);
    buffer_text(&letters, added);
    event_rename(event, join(event->name, event->stem, buffer_as_text(&letters)));
}

void event_name_set_user_only(struct event *event)
{
    rewrite(event, "ukh", 0, "u");
}

void event_name_set_precision(struct event *event)
{
    rewrite(event, "p", event->attr.precise_ip, "");
}
