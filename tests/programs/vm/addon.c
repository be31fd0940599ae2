/* A node add-on with one function, throughC(callback). It declares the little of N-API that it
 * needs. */
#include <stddef.h>

int napi_get_cb_info(void *, void *, size_t *, void **, void **, void **);
int napi_call_function(void *, void *, void *, size_t, void **, void **);
int napi_create_function(void *, const char *, size_t, void *(*)(void *, void *), void *, void **);

static void *through_c(void *node, void *call)
{
    void *callback, *self, *result = NULL;
    napi_get_cb_info(node, call, &(size_t){1}, &callback, &self, NULL);
    napi_call_function(node, self, callback, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *node, void *exports)
{
    napi_create_function(node, "throughC", sizeof("throughC") - 1, through_c, NULL, &exports);
    return exports;
}
