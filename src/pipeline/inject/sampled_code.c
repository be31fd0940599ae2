#include "pipeline/inject/sampled_code.h"

#include "binary/elf/image.h"
#include "binary/kernel/kallsyms.h"
#include "pipeline/replay/origin.h"

static void add_place(stack_frames *frames, struct locations *locations,
                      const struct thread *thread, unsigned cpu_mode, u64 address, u64 time)
{
    vec_push(frames, (struct stack_frame){
                         locations_find(locations, thread, cpu_mode, address, time), false});
}

static void list_places(stack_frames *frames, struct locations *locations,
                        const struct thread *thread, const struct perf_event_attr *attr,
                        const struct record *record)
{
    locations_of_stack(locations, thread, attr, record, frames);
    add_place(frames, locations, thread, record_cpu_mode(record), record->sample.ip, record->time);
    for (size_t i = 0; i < record->sample.branches.count / BRANCH_WORDS; i++) {
        struct branch branch = sample_branch(&record->sample, i);
        add_place(frames, locations, thread, PERF_RECORD_MISC_USER, branch.from, record->time);
        add_place(frames, locations, thread, PERF_RECORD_MISC_USER, branch.to, record->time);
    }
}

void sampled_code_read(struct replay *replay, const struct code_visitor *visitor,
                       module_list *sampled)
{
    struct locations locations;
    stack_frames frames = {0};
    VEC(bool) is_listed = {0};
    struct record record;
    locations_init(&locations, &replay->machine);
    replay->folder.shows_native = true;
    for (struct thread *thread; replay_next(replay, &record, &thread);) {
        list_places(&frames, &locations, thread,
                    &replay->recording.events.events.items[record.event].attr, &record);
        vec_each (frame, &frames)
            if (visitor && locations.all.items[frame->location].module)
                visitor->visit(visitor->context, thread, &record,
                               &locations.all.items[frame->location]);
    }
    vec_each (location, &locations.all) {
        if (!location->module)
            continue;
        vec_extend_to(&is_listed, (size_t)location->module->id + 1);
        if (!is_listed.items[location->module->id])
            vec_push(sampled, location->module);
        is_listed.items[location->module->id] = true;
    }
    vec_deinit(&is_listed);
    vec_deinit(&frames);
    locations_deinit(&locations);
}

struct build_id sampled_code_build_id(struct replay *replay, struct module *module)
{
    struct build_id id = module->identity.build_id;
    if (id.size)
        return id;
    if (module->key.kind == MODULE_KERNEL) {
        struct build_id running = kernel_build_id();
        return origin_is_this_kernel(&replay->recording.host, &id, &running) ? running : id;
    }
    const char *problem;
    struct image *image = file_modules_open(&replay->modules, module, &problem);
    id = image ? image->file->identity.build_id : id;
    image_destroy(image);
    return id;
}
