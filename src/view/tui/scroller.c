#include "view/tui/view.h"

bool scroller_act(struct scroller *scroller, enum action action, size_t count, size_t height)
{
    size_t step = action == ACTION_UP || action == ACTION_DOWN      ? 1
                  : action == ACTION_FIRST || action == ACTION_LAST ? count
                                                                    : height;
    if (action == ACTION_UP || action == ACTION_PAGE_UP || action == ACTION_FIRST) {
        scroller->cursor -= MIN(scroller->cursor, step);
        scroller->top -= step > 1 ? MIN(scroller->top, step) : 0;
    } else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN || action == ACTION_LAST) {
        scroller->cursor += step;
        scroller->top += step > 1 ? step : 0;
    } else {
        return false;
    }
    scroller_fit(scroller, count, height);
    return true;
}

void scroller_fit(struct scroller *scroller, size_t count, size_t height)
{
    scroller->cursor = MIN(scroller->cursor, MAX(count, 1) - 1);
    scroller->top = MIN(scroller->top, MIN(scroller->cursor, count - MIN(count, height)));
    if (scroller->cursor >= scroller->top + height)
        scroller->top = scroller->cursor + 1 - height;
}

void scroller_centre(struct scroller *scroller, size_t cursor, size_t height)
{
    scroller->cursor = cursor;
    if (cursor < scroller->top || cursor >= scroller->top + height)
        scroller->top = cursor - MIN(cursor, height / 2);
}
