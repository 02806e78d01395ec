// The steps of the collective functions of type T.

// The first argument only gives the type.
static T identity(T type, Operation operation) {
    if (operation == OP_mul) return (T)1;
    if (operation == OP_min) return GREATEST;
    if (operation == OP_max) return LEAST;
    return AS_T((U)(operation == OP_and ? -1 : 0));
}

static T combine(Operation operation, T x, T y) {
#if IS_FLOATING
    if (operation == OP_add) return x + y;
    if (operation == OP_mul) return x * y;
    return operation == OP_min ? __ir_fmin(x, y) : __ir_fmax(x, y);
#else
    if (operation == OP_add) return __ir_add(x, y);
    if (operation == OP_mul) return __ir_mul(x, y);
    if (operation == OP_min) return IS_SIGNED ? __ir_smin(x, y) : __ir_umin(x, y);
    if (operation == OP_max) return IS_SIGNED ? __ir_smax(x, y) : __ir_umax(x, y);
    if (operation == OP_and) return __ir_and(x, y);
    return operation == OP_or ? __ir_or(x, y) : __ir_xor(x, y);
#endif
}
