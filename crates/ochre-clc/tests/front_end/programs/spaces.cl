// options: -cl-std=CL3.0
// The generic address space, and variables that outlive a call.
int counter = 5, zeroed[3];
global int *global aimed = &zeroed[1];
int *anywhere = &counter;
extern constant int later;
constant int later = 7;
struct { global int *target; float2 pair; } linked = {zeroed + 2, (float2)(1, 2)};

int next(void) {
    static int calls = 10;
    return calls++;
}

int space(int *p) { return (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL); }

kernel void k(global int *out) {
    local int shared;
    int own = 1;
    shared = 2;
    CHECK(space(out) == 1 && space(&shared) == 2 && space(&own) == 4 && space(anywhere) == 1);
    int *either = V(1) ? &shared : &own;
    *either += 1;
    CHECK(shared == 3 && *(local int *)either == 3 && either == &shared && either != &own);
    *aimed = 8;
    *linked.target = 9;
    CHECK(zeroed[0] == 0 && zeroed[1] == 8 && zeroed[2] == 9 && linked.pair.y == 2 && ++*anywhere == 6);
    CHECK(next() == 10 && next() == 11 && later == 7);
    local int *none = 0;
    int *still_none = none;
    CHECK(!still_none && (size_t)still_none == 0 && *(global int *)(size_t)aimed == 8);
    CHECK(__OPENCL_C_VERSION__ == 300 && __opencl_c_generic_address_space);
}
