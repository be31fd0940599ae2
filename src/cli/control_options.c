#include "cli/control_options.h"

#include "base/text.h"

struct error *set_control(void *field, const char *value)
{
    *(const char **)field = value;
    return control_spec_is_valid(value) ? NULL : option_expected("fifo:CTL[,ACK] or fd:N[,N]");
}

struct error *set_delay(void *field, const char *value)
{
    if (!text_equal(value, "-1"))
        return set_milliseconds(field, value);
    *(u64 *)field = DELAY_UNTIL_ENABLED;
    return NULL;
}
