//! Launches of one group of six work-items, in sub-groups of four.

use ochre_ir::FuncId;
use ochre_ir::interpret::Interpreter;
use ochre_ir::launch::Header;

/// Runs a body that has its `id`, the address `mine` of its word of the result, and six words of `shared` memory.
fn run(body: &str) -> Result<Vec<u32>, String> {
    let module = crate::verified(&format!(
        "global @shared internal local size 24 align 4 = \"\"
         function @k() -> () external {{
         start:
             long_id: i64 = local_id(0)
             id: i32 = trunc long_id
             offset: i64 = mul long_id, 4:i64
             out: global* = argument({})
             mine: global* = ptr_add out, offset
             shared: local* = global_addr(@shared)
             {body}
         }}",
        Header::SIZE
    ));
    let mut interpreter = Interpreter::new(&module, crate::TARGET);
    interpreter.step_limit = 10_000;
    let out = interpreter.add_buffer("out", vec![0; 24]);
    let mut record = [vec![0; Header::SIZE as usize], out.to_le_bytes().to_vec()].concat();
    Header { local_size: [6, 1, 1], end_group: [1; 3], ..Header::default() }.write(&mut record);
    interpreter.launch(FuncId::from_u32(0), &record)?;
    Ok(interpreter.buffer(out).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

#[test]
fn a_barrier_waits_for_those_that_have_not_returned() {
    let body = "    early: bool = eq id, 2:i32
                    branch early, end, count
                count:
                    old: i32 = atomic(add relaxed work_group) shared, id
                    barrier(work_group)
                    sum: i32 = load(align 4) shared
                    store(align 4) mine, sum
                    jump end
                end:
                    return";
    assert_eq!(run(body).unwrap(), [13, 13, 0, 13, 13, 13]);
}

/// In round `n`, work-item `n` skips the ballot. It must not run ahead and vote in the next round's.
#[test]
fn a_ballot_counts_the_work_items_of_one_iteration() {
    let body = "    jump head(0:i32, 0:i32)
                head(round: i32, votes: i32):
                    skips: bool = eq round, id
                    branch skips, next(votes), vote
                vote:
                    here: i32 = ballot true:bool
                    moved: i32 = shl votes, 4:i32
                    both: i32 = or moved, here
                    jump next(both)
                next(all: i32):
                    done: i32 = add round, 1:i32
                    again: bool = ult done, 2:i32
                    branch again, head(done, all), end
                end:
                    store(align 4) mine, all
                    return";
    assert_eq!(run(body).unwrap(), [0xd, 0xe, 0xed, 0xed, 0x33, 0x33]);
}

#[test]
fn a_shuffle_stays_within_the_sub_group() {
    let body = "theirs: i32 = sub_group_shuffle id, 1:i32 \n store(align 4) mine, theirs \n return";
    assert_eq!(run(body).unwrap(), [1, 1, 1, 1, 5, 5]);
}

#[test]
fn faults_name_the_work_item_and_the_object() {
    let before = "p: global* = ptr_add mine, -4:i64 \n store(align 4) p, id \n return";
    let expected =
        "work-item [0, 0, 0] of group [0, 0, 0] in @k: writes 4 bytes at offset -4 of out, which has 24 bytes";
    assert_eq!(run(before).unwrap_err(), expected);
    for (body, expected) in [
        ("x: i32 = load(align 8) mine; return", "offset 4 of out, and claims an alignment of 8"),
        ("x: i32 = load(align 4) 0:global*; return", "reads through a null pointer"),
        ("g: generic* = space shared; p: global* = space g; store(align 4) p, id; return", "through a global pointer"),
        ("jump spin; spin:; jump spin", "the limit of steps is used up"),
        (
            "odd: bool = trunc id; branch odd, a, b; a:; barrier(work_group); return; b:; barrier(work_group); return",
            "waits at one barrier, and at another waits work-item [1, 0, 0]",
        ),
    ] {
        let fault = run(&body.replace("; ", "\n")).unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}
