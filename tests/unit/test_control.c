#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"
#include "capture/control/control_channel.h"
#include "unit.h"

struct rig {
    struct control_channel channel;
    struct diag diag;
    int commands[2], acks[2], warnings;
};

static void count_warning(void *context, UNUSED enum diag_level level, UNUSED const char *text)
{
    ((struct rig *)context)->warnings++;
}

static void rig_init(struct rig *rig, bool is_socket)
{
    *rig = (struct rig){.diag = {.emit = count_warning, .context = rig}};
    assert_int_equal(
        is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, rig->commands) : pipe(rig->commands), 0);
    assert_int_equal(pipe(rig->acks), 0);
    AUTO_FREE char *spec = xasprintf("fd:%d,%d", rig->commands[0], rig->acks[1]);
    assert_null(control_open(&rig->channel, spec, &rig->diag));
}

static void rig_deinit(struct rig *rig)
{
    control_close(&rig->channel);
    for (int i = 0; i < 2; i++) {
        fd_close(&rig->commands[i]);
        fd_close(&rig->acks[i]);
    }
}

#define SEND(rig, bytes) assert_true(file_write_all((rig)->commands[1], bytes, sizeof(bytes) - 1))

static void expect(struct rig *rig, enum control_verb verb, const char *argument)
{
    struct control_command command;
    assert_true(control_next(&rig->channel, &command));
    assert_int_equal(command.verb, verb);
    assert_string_equal(command.argument ? command.argument : "none", argument ? argument : "none");
}

static void expect_nothing(struct rig *rig)
{
    struct control_command command;
    assert_false(control_next(&rig->channel, &command));
    assert_int_equal(poll(&(struct pollfd){control_fd(&rig->channel), POLLIN, 0}, 1, 0), 0);
}

TEST(specs_are_perfs)
{
    static const char *const good[] = {"fifo:a", "fifo:a,b", "fifo:/x/a,", "fd:3", "fd:10,11"};
    static const char *const bad[] = {"", "a", "fifo:", "fifo:,b", "fd:", "fd:-1", "fd:3,x"};
    array_each (spec, good)
        assert_true(control_spec_is_valid(*spec));
    array_each (spec, bad)
        assert_false(control_spec_is_valid(*spec));
}

TEST(commands_may_be_joined_split_or_left_open)
{
    struct rig rig;
    rig_init(&rig, false);
    SEND(&rig, "enable\r\ndisable cycles:u\n\0ping\0evlist -v\n\nsnap");
    expect(&rig, CONTROL_ENABLE, NULL);
    expect(&rig, CONTROL_DISABLE, "cycles:u");
    expect(&rig, CONTROL_PING, NULL);
    expect(&rig, CONTROL_EVLIST, "-v");
    expect_nothing(&rig);
    SEND(&rig, "shot\nenable ");
    expect(&rig, CONTROL_SNAPSHOT, NULL);
    expect_nothing(&rig);
    SEND(&rig, "cs\nstop");
    expect(&rig, CONTROL_ENABLE, "cs");
    expect(&rig, CONTROL_STOP, NULL);
    SEND(&rig, "\n");
    expect_nothing(&rig);
    assert_int_equal(rig.warnings, 0);
    rig_deinit(&rig);
}

TEST(what_is_no_command_is_passed_over)
{
    struct rig rig;
    char long_line[2 * CONTROL_LINE_SIZE] = "enable ";
    memset(long_line + 7, 'x', sizeof(long_line) - 8);
    rig_init(&rig, false);
    assert_true(file_write_all(rig.commands[1], long_line, sizeof(long_line)));
    SEND(&rig, "enabled\nbogus");
    expect_nothing(&rig);
    SEND(&rig, "ping\n");
    expect(&rig, CONTROL_PING, NULL);
    assert_int_equal(rig.warnings, 3);
    rig_deinit(&rig);
}

TEST(a_writer_that_leaves_causes_no_spinning)
{
    for (int is_socket = 0; is_socket < 2; is_socket++) {
        struct rig rig;
        rig_init(&rig, is_socket);
        SEND(&rig, "disable");
        fd_close(&rig.commands[1]);
        expect(&rig, CONTROL_DISABLE, NULL);
        expect_nothing(&rig);
        assert_int_equal(fcntl(rig.commands[0], F_GETFL) & O_NONBLOCK, 0);
        assert_int_equal(fcntl(rig.commands[0], F_GETFD), 0);
        rig_deinit(&rig);
    }
}

TEST(acks_are_five_bytes_and_never_block)
{
    struct rig rig;
    char bytes[8];
    rig_init(&rig, false);
    control_ack(&rig.channel);
    assert_int_equal(read(rig.acks[0], bytes, sizeof(bytes)), 5);
    assert_memory_equal(bytes, "ack\n", 5);
    for (int i = 0; i < fcntl(rig.acks[0], F_GETPIPE_SZ) / 4; i++)
        control_ack(&rig.channel);
    rig_deinit(&rig);
}

RUN_TESTS(CASE(specs_are_perfs), CASE(commands_may_be_joined_split_or_left_open),
          CASE(what_is_no_command_is_passed_over), CASE(a_writer_that_leaves_causes_no_spinning),
          CASE(acks_are_five_bytes_and_never_block))
