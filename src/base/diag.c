#include "base/diag.h"

#include "base/alloc.h"

void diag_emit(const struct diag *diag, enum diag_level level, const char *format, ...)
{
    if (!diag)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    diag->emit(diag->context, level, text);
}

void diag_progress_done(const struct diag *diag)
{
    if (diag)
        diag->emit(diag->context, DIAG_PROGRESS, "");
}

bool diag_cancelled(const struct diag *diag)
{
    return diag && diag->cancelled && diag->cancelled(diag->context);
}
