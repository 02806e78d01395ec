// A program-scope pointer leads to another variable, which all work-items count in.
// options: -cl-std=CL3.0
global int tickets[2] = {0, 40};
global int *global counter = &tickets[1];

kernel void k(global int *seen) {
    atomic_inc(&seen[atomic_inc(counter) - 40]);
}
// run: global=20 local=5 seen=[0; 21] -> seen=[1; 20, 0]
