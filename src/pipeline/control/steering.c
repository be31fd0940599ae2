#include "pipeline/control/steering.h"

/* So that a flood of commands cannot keep the records waiting. */
#define MOST_COMMANDS_A_TURN 16

void steering_init(struct steering *steering, const struct steering_setup *setup)
{
    *steering = (struct steering){.setup = *setup};
    if (!setup->regions->is_open)
        control_announce(setup->regions->setup.session->diag, NULL, false);
}

static struct live_session *session_of(const struct steering *steering)
{
    return steering->setup.regions->setup.session;
}

u64 steering_due(const struct steering *steering)
{
    const struct live_session *session = session_of(steering);
    const u64_vec *turns = &session->request->turns;
    return steering->next_turn < turns->count
               ? session->supervisor.start_time + turns->items[steering->next_turn]
               : UINT64_MAX;
}

static void turn(const struct steering *steering, const char *event, bool is_on)
{
    const struct diag *diag = session_of(steering)->diag;
    if (regions_turn(steering->setup.regions, event, is_on))
        control_announce(diag, event, is_on);
    else
        control_warn_of_unknown_event(diag, event);
}

static void list_events(const struct live_session *session, const char *flag)
{
    const struct record_request *request = session->request;
    for (u32 i = 0; i < session->observer.setup.event_count; i++) {
        AUTO_BUFFER line = {0};
        request->describe_event(&line, &request->events.events.items[i], flag);
        diag_emit(session->diag, DIAG_LOG, "%s", buffer_as_text(&line));
    }
}

static void obey(struct steering *steering, const struct control_command *command)
{
    const struct steering_setup *setup = &steering->setup;
    switch (command->verb) {
    case CONTROL_ENABLE:
    case CONTROL_DISABLE:
        turn(steering, command->argument, command->verb == CONTROL_ENABLE);
        break;
    case CONTROL_SNAPSHOT:
        setup->snapshot(setup->context);
        break;
    case CONTROL_EVLIST:
        list_events(session_of(steering), command->argument);
        break;
    case CONTROL_STOP:
        supervisor_cut_short(&session_of(steering)->supervisor);
        steering->owes_ack = true;
        return;
    case CONTROL_PING:
        break;
    }
    control_ack(setup->channel);
}

void steering_work(struct steering *steering)
{
    struct control_command command;
    if (clock_now() >= steering_due(steering))
        turn(steering, NULL, steering->next_turn++ % 2 == 0);
    for (int left = MOST_COMMANDS_A_TURN;
         left && !steering->owes_ack && control_next(steering->setup.channel, &command); left--)
        obey(steering, &command);
}
