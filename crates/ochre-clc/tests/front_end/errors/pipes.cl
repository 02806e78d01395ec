// options: -cl-std=CL2.0
struct Holder { pipe int member; };
pipe int returned(pipe int *pointer, read_write pipe int both, pipe void empty);
kernel void k(pipe int in, write_only pipe int out, constant int *fixed) {
    pipe int variable;
    float real;
    write_pipe(in, fixed);
    read_pipe(in, &real);
    read_pipe(in, fixed);
    read_pipe(fixed, fixed);
    commit_write_pipe(out, 1);
    in = in;
}
