// options: -cl-std=CL2.0
typedef void (^Action)(void);
extern Action outside;
struct Holder { Action member; };
Action returned(Action parameter);
kernel void k(global int *out, int n) {
    Action unset, list[2], *pointer, first = ^{}, second = ^{ first(); };
    first = second;
    (n ? first : second)();
    *out = sizeof first + *first + &first;
    void (^variadic)(int, ...) = 0;
    static Action lasting = ^{ *out = 1; };
    Action wrong = ^{ return 1; };
    ^{ n++; if (n) return 1; return 2.0f; }();
    for (;;) ^{ break; }();
}
