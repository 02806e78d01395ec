//! Whole functions: memory, masks in loops, calls, constants, and what is refused.

use ochre_ir::{Effort, Module, text};
use ochre_llvm::Cpu;

use crate::harness::{call, compile, processors};

/// The last function is the entry.
fn parse(source: &str) -> (Module, ochre_ir::FuncId) {
    let module = text::parse(source).unwrap();
    let entry = module.functions.keys().next_back().unwrap();
    (module, entry)
}

/// Runs an entry of two pointers on every processor at both efforts.
fn expect<T: Clone + PartialEq + std::fmt::Debug>(source: &str, input: &[T], before: &[T], after: &[T]) {
    let (module, entry) = parse(source);
    for cpu in processors() {
        for effort in [Effort::Quick, Effort::Full] {
            let mut output = before.to_vec();
            call(&compile(&module, entry, &cpu, effort), input.as_ptr(), output.as_mut_ptr());
            assert_eq!(output, after, "{:?} at {effort:?}", cpu.level());
        }
    }
}

#[test]
fn idle_lanes_touch_no_memory() {
    fn with<T: Clone + PartialEq + std::fmt::Debug + From<u8>>(ty: &str) {
        let size = size_of::<T>();
        // The idle lanes' indices are far outside both buffers, and the last lane writes over the first.
        let source = format!(
            "function @f(global*, global*) -> () external {{
            b0(input: global*, output: global*):
                row: {ty}x8 = masked_load(align 1) input, [true, true, true, true, true, true, false, false]:boolx8
                live: boolx8 = ne row, 0:{ty}x8
                mask: boolx8 = and live, [true, true, true, true, true, true, false, false]:boolx8
                from: i32x8 = select mask, [5, 4, 3, 2, 1, 0, 0, 0]:i32x8, 2000000000:i32x8
                picked: {ty}x8 = gather(scale {size} align 1) input, from, mask
                to: i32x8 = select mask, [-1, 0, 1, 2, 3, -1, 0, 0]:i32x8, -2000000000:i32x8
                second: global* = ptr_add output, {size}:i64
                scatter(scale {size} align 1) second, to, picked, mask
                rest: global* = ptr_add output, {rest}:i64
                masked_store(align 1) rest, row, mask
                return
            }}",
            rest = 5 * size
        );
        let (input, after) = ([1, 2, 0, 4, 5, 6].map(T::from), [1, 5, 9, 0, 2, 1, 2, 9, 4, 5, 6].map(T::from));
        expect(&source, &input, &[9; 11].map(T::from), &after);
    }
    with::<u8>("i8");
    with::<u32>("i32");
    with::<u64>("i64");
}

#[test]
fn full_gathers_and_scatters() {
    let source = "function @f(global*, global*) -> () external {
        b0(input: global*, output: global*):
            indices: i32x4 = load(align 4) input
            picked: i32x4 = gather(scale 4 align 4) input, indices, true:boolx4
            scatter(scale 8 align 4) output, [1, 0, 2, 1]:i64x4, picked, true:boolx4
            return
        }";
    expect(source, &[4, 5, 6, 7, 40, 50, 60, 70], &[0; 5], &[50, 0, 70, 0, 60]);
}

#[test]
fn masks_cross_blocks_and_calls() {
    // Counts the halvings that bring each lane to zero.
    let source = "
        function @halve(i32x16, boolx16) -> (i32x16, boolx16, bool) internal {
        b0(x: i32x16, live: boolx16):
            half: i32x16 = lshr x, 1:i32x16
            more: boolx16 = ne half, 0:i32x16
            jump b1
        b1:
            still: boolx16 = select live, more, false:boolx16
            any: bool = reduce(or) still
            return half, still, any
        }
        function @f(global*, global*) -> () external {
        b0(input: global*, output: global*):
            start: i32x16 = load(align 4) input
            nonzero: boolx16 = ne start, 0:i32x16
            jump b1(start, nonzero, 0:i32x16)
        b1(x: i32x16, live: boolx16, count: i32x16):
            more: i32x16 = add count, 1:i32x16
            counted: i32x16 = select live, more, count
            results: void = call(@halve) x, live
            half: i32x16 = result(0) results
            still: boolx16 = result(1) results
            any: bool = result(2) results
            both: boolx16 = and still, nonzero
            branch any, b1(half, both, counted), b2
        b2:
            masked_store(align 4) output, counted, nonzero
            return
        }";
    let input: Vec<u32> = (0..16).map(|lane| lane * lane * lane).collect();
    let after: Vec<u32> = input.iter().map(|&x| if x == 0 { 99 } else { x.ilog2() + 1 }).collect();
    expect(source, &input, &[99; 16], &after);
}

#[test]
fn both_edges_may_lead_to_one_block() {
    let source = "function @f(global*, global*) -> () external {
        b0(input: global*, output: global*):
            x: i32 = load(align 4) input
            small: bool = slt x, 5:i32
            branch small, b1(10:i32), b1(20:i32)
        b1(y: i32):
            store(align 4) output, y
            return
        }";
    expect(source, &[4], &[0], &[10]);
    expect(source, &[5], &[0], &[20]);
}

#[test]
fn constants_hold_pointers_and_large_copies_find_memcpy() {
    let source = r#"
        global @numbers internal constant size 4096 align 8192 = "0100000002000000"
        global @table internal constant size 16 align 8 = "" at 8 @numbers plus 4
        function @f(global*, global*) -> () external {
            slot big size 100000 align 64 ""
        b0(input: global*, output: global*):
            room: private* = slot_addr(big)
            zero(100000 to align 64) room
            offset: i64 = load(align 8) input
            table: constant* = global_addr(@table)
            entry: constant* = ptr_add table, offset
            second: constant* = load(align 8) entry
            place: private* = ptr_add room, offset
            copy(4000 to align 4 from align 4) place, second
            copy(16 to align 8 from align 8) output, room
            return
        }"#;
    expect(source, &[8u64], &[7, 7], &[0, 2]);
}

#[test]
fn atomics_give_the_old_value() {
    let source = "function @f(global*, global*) -> () external {
        b0(input: global*, output: global*):
            a: i32 = atomic(add relaxed device) output, 5:i32
            b: i32 = atomic(compare_exchange acq_rel system) output, 6:i32, -3:i32
            c: i32 = atomic(smax seq_cst work_group) output, -4:i32
            fence(release device)
            d: i32 = atomic(load release device) output
            ab: i32 = mul a, b
            cd: i32 = mul c, d
            sum: i32 = add ab, cd
            atomic(store acquire device) output, sum
            return
        }";
    expect(source, &[], &[1], &[6 + 9]);
}

#[test]
fn a_false_promise_of_alignment_does_not_fault() {
    let source = "function @f(global*, global*) -> () external {
        b0(input: global*, output: global*):
            from: global* = ptr_add input, 4:i64
            to: global* = ptr_add output, 4:i64
            x: i32x4 = load(align 16) from
            store(align 16) to, x
            return
        }";
    expect(source, &[1, 2, 3, 4, 5], &[0; 5], &[0, 2, 3, 4, 5]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn what_a_processor_lacks_is_an_error() {
    let cpu = Cpu::detect().lowered("sse4.2").unwrap();
    for (instruction, message) in [
        ("f32 = fma x, x, x", "no fused multiply-add"),
        ("f16 = fconvert x", "cannot convert halves"),
        ("f32 = estimate_sin x", "no estimate_sin"),
        ("i64 = local_id(0)", "cannot run Id"),
    ] {
        let source = format!("function @f(f32) -> () external {{\nb0(x: f32):\ny: {instruction}\nreturn\n}}");
        let (module, entry) = parse(&source);
        let error = ochre_llvm::object(&module, entry, &cpu, Effort::Quick).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert!(Cpu::detect().lowered("avx3").unwrap_err().contains("use sse4.2, avx2 or avx512"));
}

#[test]
fn a_damaged_object_is_refused() {
    let (module, entry) = parse("function @f() -> () external {\nb0:\nreturn\n}");
    let object = ochre_llvm::object(&module, entry, &Cpu::detect(), Effort::Quick).unwrap();
    for size in 0..object.len() {
        assert!(ochre_llvm::load(&object[..size]).is_err());
    }
}
