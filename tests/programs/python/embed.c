/*
 * A program with Python inside. One thread calls it again and again, each time with a new state.
 * Another has none, and its stack lies just below that thread's.
 */
#include <Python.h>
#include <pthread.h>

static volatile int is_done;

static __attribute__((noinline)) void call(const char *code)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyRun_SimpleString(code);
    PyGILState_Release(state);
}

static void *visitor(void *unused)
{
    for (int i = 0; i < 50; i++)
        call("visit()");
    is_done = 1;
    return unused;
}

static void *stranger(void *unused)
{
    while (!is_done)
        continue;
    return unused;
}

int main(void)
{
    Py_Initialize();
    /* Using this variable moves it from the library into a program that is not relocatable. */
    if (!PyType_IsSubtype(&PyCode_Type, &PyBaseObject_Type))
        return 1;
    call("import until_read; until_read.wait()");
    call("from witness import burn\ndef host(): burn(0.1)\ndef visit(): burn(0.002)\nhost()");
    PyEval_SaveThread();
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, visitor, NULL);
    pthread_create(&threads[1], NULL, stranger, NULL);
    return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
}
