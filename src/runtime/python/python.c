#include "runtime/python/python.h"

#include "runtime/python/python_reader.h"

static struct interpreter_code *detect(UNUSED struct image *image)
{
    return NULL;
}

const struct interpreter interpreter_python = {
    .language = LANGUAGE_PYTHON,
    .symbol = "_PyEval_EvalFrameDefault",
    .detect = detect,
    .reader = {python_seek, python_step, python_describe, python_locate},
};
