// Group algorithms, sub-groups, reductions, atomics and hierarchical kernels.
#include "cases.hpp"

constexpr int GROUP = 96, N = 10 * GROUP;
const nd_range<1> GROUPS(N, GROUP);

void group_algorithms(queue &q) {
    int *in = counting<int>(q, N), *joint = counting<int>(q, N);
    int4 *out = counting<int4>(q, N);
    q.parallel_for(GROUPS, [=](nd_item<1> item) {
         auto group = item.get_group();
         int i = item.get_global_id(0), first = i - i % GROUP;
         out[i] = {reduce_over_group(group, in[i], maximum<>()), exclusive_scan_over_group(group, 2, plus<>()),
                   group_broadcast(group, in[i], 70), any_of_group(group, i == 200)};
         joint_inclusive_scan(group, in + first, in + first + GROUP, joint + first, plus<>());
     }).wait();
    for (int i = 0; i < N; i++) {
        int own = i % GROUP, first = i - own;
        expect(out[i][0] == first + GROUP - 1 && out[i][1] == 2 * own && out[i][2] == first + 70);
        expect(out[i][3] == (i / GROUP == 2) && joint[i] == (first + i) * (own + 1) / 2);
    }
}

template <int SIZE> void sub_groups(queue &q) {
    namespace experimental = ext::oneapi::experimental;
    int *in = counting<int>(q, 2 * N), *blocks = counting<int>(q, 2 * N);
    long4 *out = counting<long4>(q, N);
    q.parallel_for(GROUPS, [=](nd_item<1> item) [[sycl::reqd_sub_group_size(SIZE)]] {
         auto group = item.get_sub_group();
         long i = item.get_global_id(0), first = i - group.get_local_id();
         out[i] = {long(group.get_max_local_range()[0]), permute_group_by_xor(group, i << 33, 5),
                   shift_group_left(group, i, 1), inclusive_scan_over_group(group, i, plus<>())};
         int2 pair;
         auto striped = experimental::properties{experimental::data_placement_striped, experimental::full_group,
                                                 experimental::contiguous_memory};
         experimental::group_load(group, in + 2 * first, pair, striped);
         experimental::group_store(group, int2(pair[1], pair[0]), blocks + 2 * first, striped);
     }).wait();
    for (long i = 0; i < N; i++) {
        long own = i % SIZE;
        expect(out[i][0] == SIZE && out[i][1] == (i ^ 5) << 33 && (own == SIZE - 1 || out[i][2] == i + 1));
        expect(out[i][3] == (2 * i - own) * (own + 1) / 2 && blocks[2 * i] == (2 * i ^ SIZE));
    }
}

void local_memory(queue &q) {
    int *values = counting<int>(q, N);
    q.submit([&](handler &h) {
         local_accessor<int> tile(GROUP, h);
         h.parallel_for(GROUPS, [=](nd_item<1> item) {
             tile[item.get_local_id(0)] = values[item.get_global_id(0)];
             group_barrier(item.get_group());
             values[item.get_global_id(0)] = tile[GROUP - 1 - item.get_local_id(0)];
         });
     }).wait();
    for (int i = 0; i < N; i++) expect(values[i] == i - i % GROUP + GROUP - 1 - i % GROUP);
}

void reductions(queue &q) {
    constexpr long COUNT = 100003;
    double *in = counting<double>(q, COUNT), *sum = counting<double>(q, 1);
    int *most = counting<int>(q, 1);
    unsigned *mixed = counting<unsigned>(q, 1);
    q.parallel_for(range(COUNT), reduction(sum, plus<>()), reduction(most, maximum<>()),
                   [=](id<1> i, auto &total, auto &largest) {
                       total += in[i];
                       largest.combine(i % 777);
                   });
    auto own_operation = [](unsigned a, unsigned b) { return a + b + 1; };
    q.parallel_for(GROUPS, reduction(mixed, -1u, own_operation), [=](nd_item<1>, auto &all) { all.combine(2); });
    q.wait();
    expect(*sum == COUNT * (COUNT - 1) / 2 && *most == 776 && *mixed == 3 * N);
}

template <typename T> using Atomic = atomic_ref<T, memory_order::relaxed, memory_scope::device>;

void atomics(queue &q) {
    int *bins = counting<int>(q, 8);
    float *floats = counting<float>(q, 2);
    long *doubled = counting<long>(q, 1);
    q.parallel_for(N, [=](id<1> i) {
         Atomic<int>(bins[i % 8])++;
         Atomic<float>(floats[0]) += 0.5f;
         Atomic<float>(floats[1]).fetch_min(-float(i));
         Atomic<long> cell(*doubled);
         for (long old = cell.load(); !cell.compare_exchange_weak(old, old + 2);) {}
     }).wait();
    for (int bin = 0; bin < 8; bin++) expect(bins[bin] == bin + N / 8);
    expect(floats[0] == N / 2 && floats[1] == 1 - N && *doubled == 2 * N);
}

void hierarchical(queue &q) {
    int *values = counting<int>(q, N);
    q.submit([&](handler &h) {
         h.parallel_for_work_group(range(N / GROUP), range(GROUP), [=](group<1> group) {
             int tile[GROUP], bonus = 1000 * group.get_group_id(0);
             private_memory<int> own(group);
             group.parallel_for_work_item([&](h_item<1> item) {
                 own(item) = tile[item.get_local_id(0)] = values[item.get_global_id(0)];
             });
             bonus += tile[1];
             group.parallel_for_work_item([&](h_item<1> item) {
                 values[item.get_global_id(0)] = own(item) - tile[GROUP - 1 - item.get_local_id(0)] + bonus;
             });
         });
     }).wait();
    for (int i = 0; i < N; i++) expect(values[i] == 2 * (i % GROUP) - GROUP + 1 + (1000 + GROUP) * (i / GROUP) + 1);
}

int main(int argc, char **argv) {
    return run({{"group-algorithms", group_algorithms},
                {"sub-groups-8", sub_groups<8>},
                {"sub-groups-16", sub_groups<16>},
                {"sub-groups-32", sub_groups<32>},
                {"local-memory", local_memory},
                {"reductions", reductions},
                {"atomics", atomics},
                {"hierarchical", hierarchical}},
               argc, argv);
}
