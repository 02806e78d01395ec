// More work-items than one strip holds share a grid-stride loop, and each carries a sum through it.
kernel void k(global const uint *in, global uint *doubled, global uint *sums, int n) {
    uint sum = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        doubled[i] = 2 * in[i];
        sum = sum * 3 + in[i];
    }
    sums[get_global_id(0)] = sum;
}
// run: global=4200 local=100 in=random(9001) doubled=[0; 9001] sums=[1; 4200] n=9001
// run: global=3 in=[1..8] doubled=[0; 7] sums=[0; 3] n=7 -> doubled=[2, 4, 6, 8, 10, 12, 14] sums=[28, 11, 15]
