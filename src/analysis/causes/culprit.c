#include "analysis/causes/culprit.h"

#include "base/file.h"
#include "base/text.h"

#define BRIEF_COMMAND 56
#define MOST_COMPARED 64

bool commands_share_program(const char *one, const char *other)
{
    size_t length = strcspn(one, " ");
    return strcspn(other, " ") == length && memcmp(one, other, length) == 0;
}

static bool has_word(const char *command, const char *word)
{
    for (const char *at = command; (at = strstr(at, word)); at++)
        if (at > command && at[-1] == ' ' && strchr(" ", at[strlen(word)]))
            return true;
    return false;
}

/* Options say how, and temporary files are in every run. With nothing to compare, files tell most.
 */
static bool tells_apart(const char *word, const char *command, const char *const *others,
                        size_t count)
{
    size_t compared = 0, sharing = 0;
    if (*word == '-' || (*word == '.' && !strchr(word, '/')) || text_starts(word, "/tmp/cc"))
        return false;
    for (size_t i = 0; i < count && compared < MOST_COMPARED; i++) {
        if (others[i] == command || !commands_share_program(command, others[i]))
            continue;
        compared++;
        sharing += has_word(others[i], word);
    }
    return compared ? sharing * 2 <= compared : strchr(path_base(word), '.') != NULL;
}

char *command_in_brief(const char *command, const char *const *others, size_t count)
{
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    const char *rest = command + strlen(program);
    string_vec words = {0};
    buffer text = {0};
    buffer_text(&text, path_base(program));
    if (text.count + strlen(rest) <= BRIEF_COMMAND || text_ends(program, ":")) { /* or a title */
        buffer_text(&text, rest);
        return buffer_as_text(&text);
    }
    buffer_text(&text, " ...");
    text_split(&words, rest, " ");
    vec_each (word, &words) {
        bool is_new = !has_word(buffer_as_text(&text), *word) &&
                      !strstr(buffer_as_text(&text), path_base(*word));
        if (is_new && text.count < BRIEF_COMMAND && tells_apart(*word, command, others, count))
            buffer_printf(&text, " %s", strlen(*word) > BRIEF_COMMAND ? path_base(*word) : *word);
    }
    string_vec_deinit(&words);
    return buffer_as_text(&text);
}

static char *brief_of(const struct history *history, const char *command)
{
    VEC(const char *) others = {0};
    vec_each (life, &history->lives)
        if (life->command && life->key == life->pid)
            vec_push(&others, life->command);
    char *brief = command_in_brief(command, others.items, others.count);
    vec_deinit(&others);
    return brief;
}

void culprit_init(struct culprit *culprit, struct lineup *lineup, const struct suspect *suspect)
{
    const struct life *life = &lineup->history->lives.items[suspect->life];
    const char *command = suspect->chief_command;
    *culprit =
        (struct culprit){.kind = suspect->key.kind,
                         .time = suspect->time,
                         .has_helper = suspect->helper,
                         .frame = suspect->frame,
                         .leaf = lineup_leaf(lineup, suspect),
                         .pid = life->pid,
                         .tid = life->key,
                         .comm = life->comm,
                         .command = command,
                         .brief_command = command ? brief_of(lineup->history, command) : NULL};
    if (suspect->key.kind == SUSPECT_WAIT)
        culprit->place = &lineup->places->all.items[suspect->key.id];
    lineup_callers(lineup, suspect, &culprit->callers);
}

void culprit_deinit(struct culprit *culprit)
{
    vec_deinit(&culprit->callers);
    free(culprit->brief_command);
}

void culprit_list_deinit(culprit_list *culprits)
{
    vec_each (culprit, culprits)
        culprit_deinit(culprit);
    vec_deinit(culprits);
}
