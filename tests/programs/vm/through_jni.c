/* Shapes.throughC(), which calls back. It declares the little of JNI that it needs. */
typedef void *const *const *environment;

enum {
    GET_STATIC_METHOD = 113,
    CALL_STATIC_LONG = 135,
};

long Java_Shapes_throughC(environment java, void *class)
{
    void *(*find)(environment, void *, const char *, const char *) = (*java)[GET_STATIC_METHOD];
    long (*call)(environment, void *, void *, ...) = (*java)[CALL_STATIC_LONG];
    return call(java, class, find(java, class, "work", "()J")) + 1;
}
