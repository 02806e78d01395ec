//! Random changes to text and to bytes. Most are small, so that many inputs get past the first stage that reads them.

use std::ops::Range;

use fastrand::Rng;

/// Words that can stand for each other, with spaces between. Some are no part of the language.
const FAMILIES: &[&str] = &[
    "0 1 2 3 4 7 8 16 31 32 33 63 64 65 127 255 256 1024 65535 65536 1000000 2147483647 2147483648 4294967295 \
     4294967296 9223372036854775807 18446744073709551615 18446744073709551616 0x80000000 0x7fffffffffffffffL 1u 1ul \
     077 08 0b11 0x 1e 0.0f 0.5 1.0h 1e38f 1e309 1e-46f 0x1p-1074 0x1.8p1f 'a' '\\377' 'abcde' '' \"\" \"%v4hld%s\" \
     true NULL NAN INFINITY INT_MIN LONG_MIN __LINE__ __COUNTER__ __FILE__ __func__",
    "void bool char uchar short ushort int uint long ulong half float double size_t char2 uchar3 short4 int2 int3 \
     uint4 int8 long16 half4 float2 float3 float4 float16 double2 atomic_int atomic_float atomic_flag event_t \
     sampler_t image1d_t image2d_t image3d_t image2d_array_t queue_t clk_event_t ndrange_t reserve_id_t __auto_type",
    "global local constant private generic const volatile restrict static extern inline typedef kernel unsigned \
     signed read_only write_only read_write pipe struct union enum register",
    "if else for while do switch case default break continue return goto sizeof vec_step _Alignof __typeof__ asm",
    "+ - * / % & | ^ << >> && || < > <= >= == != = += -= *= /= %= <<= >>= &= , ! ~ ++ -- ? : . -> ...",
    "x y z w xy xyz wzyx xx lo hi even odd s0 s7 sF s0123 rgba",
    "get_global_id get_local_id get_group_id get_local_size get_global_size get_num_groups get_global_offset",
    "min max abs_diff add_sat mul_hi rotate upsample pow fmod ldexp dot step shuffle atomic_add atomic_xchg vload4",
    "abs clz sqrt exp sin length any all isnan as_int as_float4 convert_uchar_sat convert_float4_rtz to_global \
     barrier printf sub_group_reduce_add work_group_scan_inclusive_max __builtin_constant_p",
    "aligned packed vector_size ext_vector_type overloadable noinline always_inline reqd_work_group_size \
     work_group_size_hint vec_type_hint opencl_unroll_hint",
    "define undef include ifdef ifndef elif endif line error warning pragma defined __has_include __has_builtin \
     __VA_ARGS__ __VA_OPT__ _Pragma # ## once push_macro pop_macro unroll",
    "( ) [ ] { } ; \\ \" ' /* */ // ??/ ??= <: %: @",
];

/// Pieces that no change of one word would arrive at.
const PHRASES: &[&str] = &[
    "__attribute__((aligned(64)))",
    "__attribute__((packed))",
    "__attribute__((noinline))",
    "__attribute__((vector_size(16)))",
    "__attribute__((reqd_work_group_size(4, 2, 1)))",
    "_Pragma(\"unroll 3\")",
    "_Static_assert(sizeof(int) == 4, \"\");",
    "barrier(CLK_LOCAL_MEM_FENCE);",
    "for (;;)",
    "again: if (get_local_id(0) & 1) goto again;",
    "switch (get_global_id(0)) case 1 ... 9:",
    "(struct { int a[2]; char b; }){ .a[1] = 2 }.a[1] +",
    "({ int t = 1; t; }) *",
    "= { [0 ... 3] = 1 }",
    "^{ return; }",
    "[3]",
    "[]",
    ": 3",
    "(float4)",
    "(global char *)",
    "\n#if 1 << 63 / -1 ? defined X : 0 / 0\n",
    "\n#else\n",
    "\n#endif\n",
    "\n#define TWICE(a, ...) a a __VA_OPT__(#a ## __VA_ARGS__)\n",
    "TWICE(",
    "\n#include \"types.h\"\n",
    "\n#include __FILE__\n",
    "\n#line 4294967295 \"a\\\"b\"\n",
    "\n#pragma unroll\n",
    "\n#pragma OPENCL FP_CONTRACT OFF\n",
    "\n#pragma OPENCL EXTENSION all : disable\n",
    "\n#pragma pack(push, 1)\n",
    "\n#pragma OCHRE preprocessed\n",
    "\u{feff}\u{201c}\t\r\u{ff1b}\0",
];

pub const EDGE_NUMBERS: &[u32] =
    &[0, 1, 2, 3, 4, 8, 16, 32, 64, 127, 128, 255, 0xffff, 1 << 16, 1 << 24, i32::MAX as u32, 1 << 31, u32::MAX];

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Mostly 1, and seldom more than a few.
pub fn few(rng: &mut Rng) -> usize {
    1 + (rng.u8(..) | 0x80).trailing_zeros() as usize
}

/// A short stretch of something that is so long.
fn stretch(rng: &mut Rng, length: usize, longest: usize) -> Range<usize> {
    let start = rng.usize(..=length);
    start..length.min(start + rng.usize(1..=longest))
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Names, numbers, operators and single other bytes, each with the spaces after it.
fn words(text: &[u8]) -> Vec<&[u8]> {
    let is_in_operator = |byte: &u8| b"+-<>=&|#".contains(byte);
    let joins = |a: &u8, b: &u8| *b == b' ' || is_in_name(a) && is_in_name(b) || is_in_operator(a) && is_in_operator(b);
    text.chunk_by(joins).collect()
}

/// Changes source text. `donor` is another text to take lines from.
pub fn text(rng: &mut Rng, original: &[u8], donor: &[u8]) -> Vec<u8> {
    let mut text = original.to_vec();
    for _ in 0..few(rng) {
        text = match rng.u8(..16) {
            0 => bytes(rng, &text),
            1..4 => {
                let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n').collect::<Vec<_>>();
                rearrange(rng, lines(&text), &lines(donor)).concat()
            }
            4..6 => rearrange(rng, words(&text), &words(donor)).concat(),
            _ => change_word(rng, words(&text)),
        };
    }
    text
}

/// Drops, moves, repeats or borrows a few items.
pub fn rearrange<T: Copy>(rng: &mut Rng, mut items: Vec<T>, donor: &[T]) -> Vec<T> {
    let (chosen, at) = (stretch(rng, items.len(), 4), rng.usize(..=items.len()));
    let (place, new) = match rng.u8(..8) {
        0..2 => (chosen, Vec::new()),
        2..4 => (at..at, items[chosen].to_vec()),
        4 => (chosen.clone(), items[chosen].repeat(*pick(rng, &[2, 2, 3, 17, 40, 300]))),
        5 => (chosen.clone(), items[chosen].iter().rev().copied().collect()),
        _ => (at..at, donor[stretch(rng, donor.len(), 8)].to_vec()),
    };
    items.splice(place, new);
    items
}

fn change_word(rng: &mut Rng, words: Vec<&[u8]>) -> Vec<u8> {
    let family_of = |word: &[u8]| match word.trim_ascii() {
        [b'0'..=b'9', ..] => Some(FAMILIES[0]),
        word => FAMILIES.iter().copied().find(|family| family.split(' ').any(|member| member.as_bytes() == word)),
    };
    let member = |rng: &mut Rng, family: &'static str| pick(rng, &Vec::from_iter(family.split(' '))).as_bytes();
    let names: Vec<_> = words.iter().filter(|word| is_in_name(&word[0]) && family_of(word).is_none()).collect();
    // A change to punctuation nearly always ends in a syntax error, so other words are preferred.
    let places = (0..4).map(|_| rng.usize(..words.len().max(1)));
    let at = places.min_by_key(|&at| words.get(at).map(|word| b"()[]{};,\n ".contains(&word[0]))).unwrap_or(0);
    let (old, after) = (words.get(at).copied().unwrap_or_default(), words.get(at + 1..).unwrap_or_default());
    let (any, phrase) = (*pick(rng, FAMILIES), pick(rng, PHRASES).as_bytes());
    let new: [&[u8]; 2] = match (rng.u8(..10), family_of(old)) {
        (0, _) => [member(rng, any), old],
        (1, _) => [phrase, old],
        (2, _) => [member(rng, any), b""],
        (_, Some(family)) => [member(rng, family), b""],
        (_, None) if !names.is_empty() => [pick(rng, &names).trim_ascii(), b""],
        _ => [b"", b""],
    };
    [&words[..at], &[new[0], b" ", new[1]], after].concat().concat()
}

/// Changes a binary form.
pub fn bytes(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..few(rng) {
        let (at, edge) = (rng.usize(..bytes.len().max(1)), *pick(rng, EDGE_NUMBERS));
        let Some(byte) = bytes.get_mut(at) else { break };
        match rng.u8(..16) {
            0..4 => *byte ^= 1 << rng.u8(..8),
            4..8 => *byte = byte.wrapping_add_signed(rng.i8(-3..=3)),
            8..10 => *byte = rng.u8(..),
            10 => *byte = edge as u8,
            11 => bytes[at & !3..].iter_mut().zip(edge.to_le_bytes()).for_each(|(byte, new)| *byte = new),
            // A number of variable length becomes a large one.
            12 => _ = bytes.splice(at..at, std::iter::repeat_n(0xff, rng.usize(1..10))),
            13 => bytes.truncate(at),
            _ => bytes = rearrange(rng, bytes, original),
        }
    }
    bytes
}
