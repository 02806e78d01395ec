int counter;
constant int unset;
constant int varying = get_global_id(0);
struct Flags { int low : 4; struct Flags inner; };
int twice(int x);
float twice(float x) { local int shared; return x; }
void apply(int (*function)(int), int &result);

kernel int k(float *data, bool flag, global int count) {
    local int sum = 0;
    _Static_assert(sizeof(long) == 4, "long has 32 bits");
    return;
}
