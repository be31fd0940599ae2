/* Command lines and titles, from a made-up /proc and at scripted times. */

#include "base/printable.h"
#include "fake_tree.h"
#include "pipeline/record/cmdline_text.h"
#include "pipeline/record/cmdline_watch.h"
#include "unit.h"

#define RAW(text) text, sizeof(text) - 1
#define START (100 * SECOND)

static char *line_of(const char *bytes, size_t size, bool *is_title)
{
    AUTO_BUFFER raw = {0};
    buffer_put(&raw, bytes, size);
    return cmdline_from_raw(&raw, is_title);
}

static void assert_line(const char *bytes, size_t size, const char *expected, bool is_title)
{
    bool found_title;
    AUTO_FREE char *line = line_of(bytes, size, &found_title);
    assert_string_equal(line ? line : "(none)", expected);
    assert_int_equal(found_title, is_title);
}

TEST(arguments_are_quoted_and_titles_are_not)
{
    assert_line(RAW("cc\0-c\0a b.c\0"), "cc -c 'a b.c'", false);
    assert_line(RAW("sh\0\0it's\0\0"), "sh '' 'it'\\''s' ''", false);
    assert_line(RAW("./app\0"), "./app", false);
    assert_line(RAW("postgres: checkpointer \0\0\0\0"), "postgres: checkpointer", true);
    assert_line(RAW("php-fpm: pool www      \0"), "php-fpm: pool www", true);
    assert_line(RAW("worker"), "worker", true);
    assert_line(RAW("a\0b\0\0\0\0\0\0\0\0\0"), "a b", false);
    assert_line(RAW("\0\0"), "(none)", false);
    assert_line(RAW(""), "(none)", false);
}

TEST(a_long_line_keeps_its_ends_and_whole_characters)
{
    for (size_t count = 1360; count < 300000; count += count < 1370 ? 1 : count) {
        AUTO_BUFFER raw = {0};
        bool is_title;
        buffer_string(&raw, "cc1");
        for (size_t i = 0; i < count; i++)
            buffer_text(&raw, "\xe2\x82\xac");
        buffer_put(&raw, RAW("\0last.c\0"));
        AUTO_FREE char *line = cmdline_from_raw(&raw, &is_title);
        assert_in_range(strlen(line), LONGEST_CMDLINE - 8, LONGEST_CMDLINE);
        assert_memory_equal(line, "cc1 '", 5);
        assert_string_equal(strrchr(line, ' '), " last.c");
        assert_int_equal(strstr(line, " ... ") != NULL, 3 * count + 13 > LONGEST_CMDLINE);
        u32 character;
        for (const char *at = line; *at; at += utf8_decode(at, &character))
            assert_true(utf8_decode(at, &character));
    }
}

struct sight {
    u64 milliseconds;
    const char *text; /* a title if it has a colon */
};

static void assert_phases(const char *inherited, const struct sight *sights, const char *expected)
{
    struct cmdline_history history;
    AUTO_BUFFER found = {0};
    cmdline_history_init(&history, START, true, inherited);
    for (; sights->text; sights++)
        cmdline_history_note(&history, sights->text, strchr(sights->text, ':'),
                             START + sights->milliseconds * MILLISECOND);
    vec_each (phase, &history.phases)
        buffer_printf(&found, "%d=%s;", (int)((phase->since - START) / MILLISECOND), phase->text);
    cmdline_history_deinit(&history);
    assert_string_equal(buffer_as_text(&found), expected);
}

#define SIGHTS(...) ((const struct sight[]){__VA_ARGS__, {0, NULL}})

TEST(a_title_taken_at_once_holds_from_the_start)
{
    assert_phases("n: master", SIGHTS({1, "n: master"}, {10, "n: "}, {20, "n: worker"}),
                  "0=n: worker;");
    assert_phases("n: master", SIGHTS({900, "n: worker"}), "0=n: worker;");
    assert_phases("n: master", SIGHTS({1, "n: master"}, {900, "n: master"}), "");
}

TEST(a_lasting_title_holds_from_when_it_is_seen)
{
    assert_phases(NULL,
                  SIGHTS({1, "app -x"}, {80, "app -x"}, {500, "app: load"}, {2000, "app: run"}),
                  "0=app -x;500=app: load;2000=app: run;");
    assert_phases("sh", SIGHTS({80, "sh"}, {500, "app: load"}), "500=app: load;");
}

TEST(titles_that_keep_changing_become_one)
{
    assert_phases("pg -D x", SIGHTS({60, "pg: me db idle"}, {120, "pg: me db idler"}),
                  "0=pg: me db ...;");
    assert_phases(
        "pg", SIGHTS({60, "pg: db a"}, {2000, "pg: db b"}, {4000, "pg: db a"}, {9000, "pg: db"}),
        "0=pg: db ...;2000=pg: db ...;");
    assert_phases(NULL, SIGHTS({60, "app -x"}, {100, "app: 1%"}, {200, "app: 2%"}),
                  "0=app -x;100=app: ...;");
    assert_phases("app", SIGHTS({60, "idle:"}, {100, "busy:"}, {5000, "other:"}), "0=idle:;");
}

struct scene {
    char folder[32];
    u64 now;
    struct machine machine;
    struct cmdline_watch watch;
    struct run_loop loop;
    buffer told;
};

static void note_told(void *context, struct record *record)
{
    buffer_printf(context, "%d@%d=%s;", record->pid, (int)((record->time - START) / MILLISECOND),
                  record->cmdline ? record->cmdline : "");
}

static void scene_init(struct scene *scene)
{
    *scene = (struct scene){.folder = "/tmp/ferv-proc-XXXXXX", .now = START};
    assert_non_null(mkdtemp(scene->folder));
    cmdline_watch_init(&scene->watch, &(struct cmdline_watch_setup){&scene->machine,
                                                                    {note_told, &scene->told},
                                                                    scripted_clock(&scene->now),
                                                                    scene->folder});
    cmdline_watch_schedule(&scene->watch, &scene->loop);
}

static void scene_deinit(struct scene *scene)
{
    remove_tree(scene->folder);
    cmdline_watch_deinit(&scene->watch);
    run_loop_deinit(&scene->loop);
    machine_deinit(&scene->machine);
    buffer_deinit(&scene->told);
}

/* What /proc shows of a process from now on. */
static void show(struct scene *scene, i32 pid, const char *comm, u64 stack, const char *line)
{
    AUTO_FREE char *cmdline = xasprintf("%d/cmdline", pid);
    AUTO_FREE char *stat = xasprintf("%d/task/%d/stat", pid, pid);
    AUTO_FREE char *columns = xasprintf(
        "%d (%s) S 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 777 20 21 22 23 24 %d 0\n", pid,
        comm, (int)stack);
    put_file(scene->folder, cmdline, line);
    put_file(scene->folder, stat, columns);
}

/* A record of `milliseconds` after the start arrives, at that time or later. */
static void arrive(struct scene *scene, u64 milliseconds, i32 pid, struct record record)
{
    record.time = START + milliseconds * MILLISECOND;
    record.pid = record.tid = pid;
    scene->now = MAX(scene->now, record.time);
    machine_apply(&scene->machine, &record);
    cmdline_watch_add(&scene->watch, &record);
}

#define EXEC(name)                                                                                 \
    ((struct record){.type = PERF_RECORD_COMM, .misc = PERF_RECORD_MISC_COMM_EXEC, .comm = (name)})
#define FORK(parent) ((struct record){.type = PERF_RECORD_FORK, .task = {parent, parent}})
#define SAMPLE ((struct record){.type = PERF_RECORD_SAMPLE})

static void do_chores(struct scene *scene, u64 milliseconds)
{
    scene->now = START + milliseconds * MILLISECOND;
    vec_each (chore, &scene->loop.chores)
        chore->run(chore->context, scene->now);
}

static void assert_told(struct scene *scene, const char *expected)
{
    assert_string_equal(buffer_as_text(&scene->told), expected);
    scene->told.count = 0;
}

TEST(arguments_are_sought_again_until_they_are_in_place)
{
    struct scene scene;
    scene_init(&scene);
    show(&scene, 7, "cc", 0, "");
    arrive(&scene, 1, 7, EXEC("cc"));
    assert_told(&scene, "");
    show(&scene, 7, "cc", 100, "cc a.c");
    arrive(&scene, 2, 7, SAMPLE);
    assert_told(&scene, "7@1=cc a.c;");
    scene_deinit(&scene);
}

TEST(a_line_read_after_the_next_exec_is_withdrawn)
{
    struct scene scene;
    scene_init(&scene);
    show(&scene, 7, "sh", 200, "sh second");
    scene.now = START + 9 * MILLISECOND;
    arrive(&scene, 1, 7, EXEC("sh"));
    arrive(&scene, 5, 7, EXEC("sh"));
    assert_told(&scene, "7@1=sh second;7@1=;7@5=sh second;");
    arrive(&scene, 10, 7, EXEC("sh"));
    assert_told(&scene, "7@10=sh second;");
    scene_deinit(&scene);
}

TEST(an_exec_with_no_record_gives_no_line)
{
    struct scene scene;
    scene_init(&scene);
    show(&scene, 7, "other", 100, "other");
    arrive(&scene, 1, 7, EXEC("sh"));
    show(&scene, 8, "sh", 100, "sh first");
    arrive(&scene, 2, 8, EXEC("sh"));
    show(&scene, 8, "sh", 200, "sh second");
    arrive(&scene, 3, 9, FORK(8));
    show(&scene, 9, "sh", 300, "sh third");
    do_chores(&scene, 20);
    assert_told(&scene, "8@2=sh first;");
    scene_deinit(&scene);
}

TEST(a_child_inherits_until_it_takes_a_title)
{
    struct scene scene;
    scene_init(&scene);
    show(&scene, 7, "pg", 100, "pg -D x");
    arrive(&scene, 1, 7, EXEC("pg"));
    arrive(&scene, 2, 8, FORK(7));
    arrive(&scene, 3, 9, FORK(7));
    show(&scene, 8, "pg", 100, "pg -D x");
    show(&scene, 9, "renamed", 100, "pg: checkpointer");
    do_chores(&scene, 20);
    assert_told(&scene, "7@1=pg -D x;9@3=pg: checkpointer;");
    cmdline_watch_stop(&scene.watch);
    show(&scene, 8, "pg", 100, "pg: late");
    do_chores(&scene, 5000);
    assert_told(&scene, "");
    scene_deinit(&scene);
}

static size_t count_told(struct scene *scene)
{
    size_t count = 0;
    vec_each (byte, &scene->told)
        count += *byte == ';';
    scene->told.count = 0;
    return count;
}

TEST(a_crowd_is_looked_at_in_turns)
{
    struct scene scene;
    scene_init(&scene);
    for (i32 pid = 1; pid <= 500; pid++) {
        show(&scene, pid, "app", 100, "app: old");
        arrive(&scene, 1, pid, (struct record){.type = PERF_RECORD_COMM, .comm = "app"});
        show(&scene, pid, "app", 100, "app: new");
    }
    assert_int_equal(count_told(&scene), 500);
    do_chores(&scene, 2000);
    size_t first = count_told(&scene);
    assert_in_range(first, 1, 100);
    for (u64 turn = 1; turn < 10; turn++)
        do_chores(&scene, 2000 + turn * 250);
    assert_int_equal(first + count_told(&scene), 500);
    scene_deinit(&scene);
}

TEST(the_machine_passes_a_line_on_to_children_until_an_exec)
{
    struct scene scene;
    scene_init(&scene);
    arrive(&scene, 1, 7, EXEC("make"));
    arrive(&scene, 1, 7, (struct record){.type = RECORD_CMDLINE, .cmdline = "make -j2"});
    arrive(&scene, 2, 8, FORK(7));
    assert_string_equal(machine_thread(&scene.machine, 8, 8)->process->cmdline, "make -j2");
    arrive(&scene, 3, 8, EXEC("cc"));
    assert_null(machine_thread(&scene.machine, 8, 8)->process->cmdline);
    scene_deinit(&scene);
}

RUN_TESTS(CASE(arguments_are_quoted_and_titles_are_not),
          CASE(a_long_line_keeps_its_ends_and_whole_characters),
          CASE(a_title_taken_at_once_holds_from_the_start),
          CASE(a_lasting_title_holds_from_when_it_is_seen),
          CASE(titles_that_keep_changing_become_one),
          CASE(arguments_are_sought_again_until_they_are_in_place),
          CASE(a_line_read_after_the_next_exec_is_withdrawn),
          CASE(an_exec_with_no_record_gives_no_line), CASE(a_child_inherits_until_it_takes_a_title),
          CASE(a_crowd_is_looked_at_in_turns),
          CASE(the_machine_passes_a_line_on_to_children_until_an_exec))
