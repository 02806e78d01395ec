"""The warnings for likely mistakes, `-Wportability`, and the suggestions for CUDA's names."""

import re

import pytest
from test_command import ochre

MISTAKES = """float norm(float x) { if (x > 0) return sqrt(x); }    // without returning a value
kernel void k(global float *a, global int *b, int n) {
    int i = get_global_id(0);
    float t[4];
    t[4] = 1;                                   // the index 4 is outside
    a[0] = t[4];                                // the index 4 is outside
    if (i = 0) a[0] = t[0];                     // is an assignment
    if (i & 1 == 0) a[1] = 2;                   // '==' is computed before '&'
    if (i < n); a[i] = 0;                       // empty body
    a[i] == 3;                                  // the result of '==' is not used
    printf("%d %f\\n", a[i], i);                 // %d; %f
    printf("%d %d\\n", i);                       // no argument
    b[i] += n / 0;                              // division by zero
    float4 v = (1.0f, 2.0f, 3.0f, 4.0f);        // comma operator; comma operator; comma operator
    char c = 300;                               // 300 becomes 44
    b[i] += c + (0 < i < n);                    // compares the result of '<'
}"""
INTENDED = """#define LOG(x)
#define BOTH(a, b) (a, b)
#define TEST(a) a & 1 == 0
kernel void k(global float *a, global int *b, int n) {
    int i = get_global_id(0), j;
    float t[4], *end = &t[4];
    if (i & (n == 0) || (i & 1) == 0 || i < n & i > 0 & n < 9 || (0 < i) < n || TEST(i)) a[0] = end - t;
    if (i < n) LOG(i);
    if (i < n); else a[1] = sizeof t[4];
    for (i = 0, j = 1; i < n; i++, j++);
    i < n && (b[0] = BOTH(1, ((void)j, 2)));
    b[1] = ({ int k = i; k == n; }) + (1 << 33);
}"""
LENIENT = """const int TABLE[2] = {1, 2};                      // names no address space
inline int twice(int x) { return 2 * x; }               // calls of 'twice'
int rotate(int x) {                                     // the name of a built-in
    constant int steps[2] = {3, 4};                     // in a function that is no kernel
    return steps[x];
}
kernel void k(global float4 *v, size_t n) {             // takes a size_t
    long long wide = twice(rotate(TABLE[n]));           // 'long long'
    long double exact = wide;                           // 'long double'
    register int fast = ctz(wide);                      // 'register'; 'ctz' before OpenCL C 2.0
    const int length = 4;
    half small[length];                                 // const variable; half without its extension
    if (fast) { local int inner[4]; }                   // in an inner block
    v[0] = v[1] * 0.5;                                  // a constant of type 'double' beside 'float4'
}"""
PORTABLE = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant int TABLE[2] = {1, 2};
const sampler_t NEAREST = CLK_FILTER_NEAREST;
enum { LENGTH = 4 };
static inline int twice(int x) { return 2 * x; }
kernel void k(global float4 *v, global uchar4 *bytes, ulong n) {
    local half small[LENGTH];
    v[0] = v[1] * 0.5f + twice(TABLE[n]) + popcount(n);
    bytes[0]++, bytes[1] = ~bytes[2];
}"""


def build(folder, source, *options):
    (folder / "k.cl").write_text(source)
    return ochre("compile", "k.cl", *options, cwd=folder)


def check_warnings(folder, source, *options):
    """Each line has the warnings whose words its comment lists."""
    done = build(folder, source, *options)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"^warning: (.*)\n *--> k.cl:(\d+)", done.stderr, re.MULTILINE)
    for number, line in enumerate(source.splitlines(), 1):
        messages = [message for message, at in found if int(at) == number]
        wanted = line.split("// ")[1].split("; ") if "// " in line else []
        assert len(messages) == len(wanted) and all(map(str.__contains__, messages, wanted)), (line, messages)


def test_likely_mistakes_are_warned_of(tmp_path):
    check_warnings(tmp_path, MISTAKES)


def test_the_same_forms_are_left_alone_where_they_are_meant(tmp_path):
    assert build(tmp_path, INTENDED).stderr == ""


def test_each_leniency_is_warned_of_when_that_is_asked(tmp_path):
    assert build(tmp_path, LENIENT).stderr == ""
    check_warnings(tmp_path, LENIENT, "-Wportability")
    assert build(tmp_path, LENIENT, "-Wportability", "-Werror").returncode == 1
    assert build(tmp_path, PORTABLE, "-Wportability").stderr == ""


@pytest.mark.parametrize(
    "source, suggestion",
    [
        ("kernel void k(global float4 *a) { *a = make_float4(1, 2, 3, 4); }", "did you mean '(float4)(...)'?"),
        ("kernel void k(global int *a) { a[threadIdx.x] = 1; }", "did you mean 'get_local_id(0)'?"),
        ("kernel void k(global int *a) { atomicCAS(a, 0, 1); }", "did you mean 'atomic_cmpxchg'?"),
        ("kernel void k(global int *a) { __shared__ int t[4]; }", "did you mean 'local'?"),
        ("__global__ void k(global int *a) {}", "did you mean 'kernel'?"),
        ("__device__ int f(void) { return 1; }", "needs nothing in its place"),
    ],
)
def test_a_cuda_name_gets_its_opencl_form(tmp_path, source, suggestion):
    said = build(tmp_path, source).stderr
    assert suggestion in said and said.count("error: ") == 1
