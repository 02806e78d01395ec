// What the SYCL programs share. Each has cases that check their own results, and runs those that it is given by name.
#pragma once

#include <sycl/sycl.hpp>

#include <cstdio>
#include <map>
#include <numeric>
#include <source_location>
#include <string>
#include <vector>

using namespace sycl;
using Cases = std::map<std::string, void (*)(queue &)>;

inline int failures;

inline void expect(bool holds, std::source_location at = std::source_location::current()) {
    if (!holds && failures++ < 10) std::printf("%s:%u: wrong result\n", at.file_name(), at.line());
}

// Shared memory that lasts as long as the process, with the values 0, 1, 2 and so on.
template <typename T> T *counting(queue &q, size_t count) {
    T *values = malloc_shared<T>(count, q);
    for (size_t i = 0; i < count; i++) values[i] = T(i);
    return values;
}

// With no argument, lists the cases.
inline int run(const Cases &cases, int argc, char **argv) {
    if (argc == 1) {
        for (const auto &[name, _] : cases) std::puts(name.c_str());
        return 0;
    }
    queue q;
    for (int index = 1; index < argc; index++) {
        int earlier = failures;
        cases.at(argv[index])(q);
        q.wait_and_throw();
        std::printf("%s: %s\n", argv[index], failures == earlier ? "right" : "WRONG");
    }
    return failures != 0;
}
