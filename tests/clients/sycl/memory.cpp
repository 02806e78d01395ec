// Buffers, unified shared memory, specialization constants and the C++ library in kernels.
#include "cases.hpp"

#include <cassert>
#include <cmath>
#include <complex>
#include <cstring>

constexpr size_t N = 1000;

void buffers(queue &q) {
    std::vector<int> a(40 * 25), b(25 * 40);
    std::iota(a.begin(), a.end(), 0);
    {
        buffer in(a.data(), range(40, 25));
        buffer out(b.data(), range(25, 40));
        q.submit([&](handler &h) {
            accessor from(in, h, read_only);
            accessor to(out, h, write_only, no_init);
            h.parallel_for(in.get_range(), [=](id<2> at) { to[at[1]][at[0]] = from[at]; });
        });
        q.submit([&](handler &h) {
            accessor corner(out, h, range(2, 3), id(1, 1));
            h.fill(corner, -1);
        });
    }
    for (int y = 0; y < 25; y++)
        for (int x = 0; x < 40; x++) expect(b[y * 40 + x] == (y >= 1 && y < 3 && x >= 1 && x < 4 ? -1 : x * 25 + y));
}

void unified_memory(queue &q) {
    int *device = malloc_device<int>(N, q), *host = malloc_host<int>(N, q), *shared = counting<int>(q, N);
    expect(get_pointer_type(device + 5, q.get_context()) == usm::alloc::device);
    expect(get_pointer_type(host, q.get_context()) == usm::alloc::host);
    expect(get_pointer_type(shared, q.get_context()) == usm::alloc::shared);
    expect(get_pointer_device(device, q.get_context()) == q.get_device());
    std::vector<event> ready{q.fill(device, 7, N), q.memset(host, 0, N * sizeof(int)), q.prefetch(shared, N)};
    event summed = q.parallel_for(N, ready, [=](id<1> i) { device[i] += shared[i] + host[i]++; });
    std::vector<int> back(N);
    q.copy(device, back.data(), N, summed).wait();
    for (int i = 0; i < N; i++) expect(back[i] == i + 7 && host[i] == 1);
    for (int *each : {device, host, shared}) free(each, q);
}

void pointers_in_memory(queue &q) {
    struct Node {
        Node *next;
        int value;
    };
    Node *head = nullptr;
    for (int value = 1; value <= 20; value++) {
        Node node{head, value};
        q.copy(&node, head = malloc_device<Node>(1, q), 1).wait();
    }
    int *sum = counting<int>(q, 1);
    q.single_task([=] {
         for (Node *node = head; node; node = node->next) *sum += node->value;
     }).wait();
    expect(*sum == 210);
}

void in_order_with_host_tasks(queue &other) {
    queue q(other.get_device(), property::queue::in_order());
    long *values = counting<long>(q, N);
    for (int round = 0; round < 50; round++) {
        q.parallel_for(N, [=](id<1> i) { values[i] += 2; });
        q.submit([&](handler &h) { h.host_task([=] { values[round]--; }); });
    }
    q.wait();
    for (long i = 0; i < N; i++) expect(values[i] == i + 100 - (i < 50));
}

struct Weights {
    float taps[3];
    char sign;
};
constexpr specialization_id<int> steps(1);
constexpr specialization_id<Weights> weights(Weights{{0, 0, 0}, 1});

void specialization_constants(queue &q) {
    float *out = counting<float>(q, N);
    for (int count : {1, 4}) {
        q.submit([&](handler &h) {
             if (count > 1) h.set_specialization_constant<steps>(count);
             h.set_specialization_constant<weights>({{1, 2, 4}, -1});
             h.parallel_for(range(N), [=](id<1> i, kernel_handler constants) {
                 Weights own = constants.get_specialization_constant<weights>();
                 out[i] = own.sign * own.taps[i % 3] * constants.get_specialization_constant<steps>();
             });
         }).wait();
        for (int i = 0; i < N; i++) expect(out[i] == -(1 << i % 3) * count);
    }
}

void assertions_that_hold(queue &q) {
    int *values = counting<int>(q, N);
    q.parallel_for(N, [=](id<1> i) {
         assert(values[i] == i);
         values[i] *= 2;
     }).wait();
    for (int i = 0; i < N; i++) expect(values[i] == 2 * i);
}

// The process is expected to end in this one.
void assertion_that_fails(queue &q) {
    int *values = counting<int>(q, N);
    q.parallel_for(N, [=](id<1> i) { assert(values[i] != 77); }).wait();
    expect(false);
}

void standard_library(queue &q) {
    auto formula = [](double x) { return std::exp(std::complex(x / N, 1.0)) / std::complex(2.0, std::cbrt(x)); };
    auto *out = counting<std::complex<double>>(q, N);
    half *halves = counting<half>(q, N);
    q.parallel_for(N, [=](id<1> i) {
         out[i] = formula(i);
         halves[i] = dot(float4(halves[i]), float4(1, -1, 2, 0));
     }).wait();
    for (int i = 0; i < N; i++) expect(std::abs(out[i] - formula(i)) < 1e-12 && halves[i] == 2 * i);
}

ext::oneapi::experimental::device_global<int[4]> table;

void device_globals(queue &q) {
    int values[4] = {1, 2, 3, 4};
    q.copy(values, table).wait();
    q.single_task([] { table[0] += table[3]; }).wait();
    q.copy(table, values).wait();
    expect(values[0] == 5 && values[1] == 2);
}

void bit_fields_and_bfloat16(queue &q) {
    struct Packed {
        int low : 3;
        unsigned high : 17;
        char rest[5];
    };
    auto formula = [](const int *at) {
        Packed packed;
        std::memcpy(&packed, at, sizeof(packed));
        return packed.high + packed.low + float(ext::oneapi::bfloat16(*at + 0.5f));
    };
    int *in = counting<int>(q, N + 1);
    float *out = counting<float>(q, N);
    q.parallel_for(N, [=](id<1> i) { out[i] = formula(in + i); }).wait();
    for (int i = 0; i < N; i++) expect(out[i] == formula(in + i));
}

int main(int argc, char **argv) {
    return run({{"buffers", buffers},
                {"unified-memory", unified_memory},
                {"pointers-in-memory", pointers_in_memory},
                {"in-order-with-host-tasks", in_order_with_host_tasks},
                {"specialization-constants", specialization_constants},
                {"assertions-that-hold", assertions_that_hold},
                {"assertion-that-fails", assertion_that_fails},
                {"device-globals", device_globals},
                {"bit-fields-and-bfloat16", bit_fields_and_bfloat16},
                {"standard-library", standard_library}},
               argc, argv);
}
