#defin WIDTH 4
#define PAIR(a, b) a ## b
#define PAIR(a, b) a, b
#if 1 / 0 || UNKNOWN(2)
#else
#else
#endif
#error the tile is too large
int PAIR(1);
int wide；
constant char *text = “quoted”;
#ifdef NEVER_CLOSED
#else
#include "missing.h"
