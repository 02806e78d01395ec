//! Makes code for AArch64, on any processor. An emulator orders memory as its host does, so for atomic operations and
//! fences these listings are the only check.

use std::path::Path;

use ochre_fuzz::{Audience, generate};
use ochre_llvm::{Cpu, Level};
use ochre_testkit::{Test, Variant};

const RUN: &str = "// options: -cl-std=CL3.0\n// run: global=64 local=16 a=[0; 256] b=[0; 256]";

fn first_and_hot(level: Level) -> [Variant; 2] {
    ochre_llvm::link_aarch64();
    Variant::first_and_hot(Cpu::of_level(level))
}

/// The instructions that a hot kernel of this body gets, each with single spaces.
fn instructions(level: Level, body: &str) -> Vec<String> {
    let [_, hot] = first_and_hot(level);
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global int *a, global int *b) {{
            int i = get_global_id(0);
            global atomic_int *flag = (global atomic_int *)b;
            {body}
        }}\n{RUN}"
    );
    let listing = Test::from_source(&source).and_then(|test| test.listing(hot, ochre_device::Stage::Assembly));
    let listing = listing.unwrap_or_else(|failure| panic!("{failure}"));
    listing.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

/// Checks that some instruction starts with each of `present`, and none with any of `absent`.
fn expect(level: Level, body: &str, present: &[&str], absent: &[&str]) {
    let code = instructions(level, body);
    let has = |start: &&str| code.iter().any(|line| line.starts_with(start));
    let is_right = present.iter().all(has) && !absent.iter().any(has);
    assert!(is_right, "{body}\nshould have {present:?} and lack {absent:?} on {level:?}:\n{}", code.join("\n"));
}

#[test]
fn kernel_files_and_generated_kernels_compile() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.map(|path| (path.display().to_string(), Test::from_file(&path)));
    let generated = (0..40)
        .map(|seed| (format!("seed {seed}"), Test::from_source(&generate(seed, Audience::CpuCompiler).source())));
    let levels = [Level::Armv8, Level::Armv82].map(first_and_hot);
    for ((name, test), variants) in files.chain(generated).zip(levels.iter().cycle()) {
        let outcome = test.and_then(|test| variants.iter().try_for_each(|&variant| test.check_compiles(variant)));
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}

#[test]
fn atomic_operations_get_the_order_that_they_ask_for() {
    let flip = |order| format!("atomic_fetch_xor_explicit(flag + i, 3, memory_order_{order});");
    expect(Level::Armv8, &flip("relaxed"), &["ldxr", "stxr"], &["ldaxr", "stlxr", "dmb"]);
    expect(Level::Armv8, &flip("acquire"), &["ldaxr"], &["ldxr"]);
    expect(Level::Armv8, &flip("release"), &["stlxr"], &["stxr"]);
    expect(Level::Armv8, &flip("seq_cst"), &["ldaxr", "stlxr"], &["bl "]);
    expect(Level::Armv82, &flip("relaxed"), &["ldeor "], &["ldeora", "ldeorl"]);
    expect(Level::Armv82, &flip("acq_rel"), &["ldeoral "], &[]);
    for level in [Level::Armv8, Level::Armv82] {
        expect(level, "a[i] = atomic_load(flag + i);", &["ldar "], &["ldapr"]);
        expect(level, "atomic_store_explicit(flag + i, a[i], memory_order_release);", &["stlr "], &[]);
    }
}

#[test]
fn a_fence_is_an_instruction_if_other_groups_can_tell() {
    let fence = |order, scope| {
        format!(
            "a[i] = 1; atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_{order}, memory_scope_{scope}); b[i] = 2;"
        )
    };
    expect(Level::Armv8, &fence("release", "device"), &["dmb ish"], &["dmb ishld"]);
    expect(Level::Armv8, &fence("acquire", "device"), &["dmb ish"], &[]);
    expect(Level::Armv8, &fence("seq_cst", "work_group"), &[], &["dmb"]);
    expect(Level::Armv8, "a[i] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); b[i] = 2;", &["dmb ish"], &["dmb ishld"]);
}

#[test]
fn old_ways_of_handing_data_over_keep_their_order() {
    let last_group = "a[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); if (i % 16 == 0 && atomic_inc(b) == 3) b[1] = a[0];";
    expect(Level::Armv82, last_group, &["ldaddal "], &[]);
    let histogram = "a[i] = i; barrier(CLK_GLOBAL_MEM_FENCE); atomic_add(b + a[i ^ 1], 2);";
    expect(Level::Armv82, histogram, &[], &["ldadda", "ldaddl", "dmb"]);
    let lock = "while (atomic_cmpxchg(b, 0, 1)); a[0]++; atomic_xchg(b, 0);";
    expect(Level::Armv82, lock, &["casal ", "swpal "], &[]);
    let chain = "volatile global int *turn = b; while (*turn != i); a[0]++; *turn = i + 1;";
    let code = instructions(Level::Armv8, chain);
    assert!(["dmb ishld", "dmb ish"].iter().all(|fence| code.iter().any(|line| line == fence)), "{code:#?}");
    expect(Level::Armv8, "volatile global int *v = b; v[i] = v[i] + 1;", &[], &["dmb"]);
}

#[test]
fn halves_and_dot_products_have_instructions_where_the_processor_does() {
    let halves = "global half *h = (global half *)a; h[i] = h[i] / h[i + 64];";
    let divides_halves =
        |level| instructions(level, halves).iter().any(|it| it.starts_with("fdiv v") && it.ends_with('h'));
    assert!(divides_halves(Level::Armv82) && !divides_halves(Level::Armv8));
    let dot = |a, b| format!("a[i] = dot(((global {a}4 *)a)[i + 64], ((global {b}4 *)b)[i]);");
    expect(Level::Armv82, &dot("char", "char"), &["sdot v"], &["mul v", "mla v"]);
    expect(Level::Armv82, &dot("uchar", "uchar"), &["udot v"], &[]);
    expect(Level::Armv82, &dot("char", "uchar"), &["usdot v"], &[]);
    expect(Level::Armv8, &dot("char", "char"), &[], &["sdot"]);
}

#[test]
fn a_choice_between_a_float_and_a_constant_is_no_minimum() {
    for choice in ["f[i] = x < 0 ? x : 0;", "f[i] = x > 1 ? x : 1;", "if (i == 0) f[0] = f[1] < 0 ? f[1] : 0;"] {
        let body = format!("global float *f = (global float *)a; float x = f[i + 64]; {choice}");
        expect(Level::Armv8, &body, &["fcm"], &["fmin", "fmax"]);
    }
}

#[test]
fn a_debugger_finds_a_kernel_in_one_stretch_of_code() {
    let body = "if (i >= 9) return; a[i] = 1; b[i] = 2;\n// options: -g -cl-opt-disable\n";
    expect(Level::Armv8, body, &[".section .debug_info"], &[".section .debug_ranges", ".section .debug_rnglists"]);
}

#[test]
fn the_clock_is_one_that_programs_may_read() {
    let code = instructions(Level::Armv8, "a[i] = clock_read_device();");
    assert!(code.iter().any(|line| line.ends_with("CNTVCT_EL0")), "{code:#?}");
}
