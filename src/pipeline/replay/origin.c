#include "pipeline/replay/origin.h"

#include <sys/utsname.h>

#include "base/text.h"

bool origin_is_this_host(const struct host *recorded)
{
    struct utsname here;
    return uname(&here) == 0 && recorded->name && text_equal(recorded->name, here.nodename) &&
           (!recorded->arch || text_equal(recorded->arch, here.machine));
}

bool origin_is_this_kernel(const struct host *recorded, const struct build_id *recorded_id,
                           const struct build_id *running_id)
{
    struct utsname here;
    if (recorded_id->size && running_id->size)
        return build_id_equal(recorded_id, running_id);
    return origin_is_this_host(recorded) && uname(&here) == 0 && recorded->os_release &&
           text_equal(recorded->os_release, here.release);
}
