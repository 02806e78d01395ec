//! The loop analyses that later passes use.

use ochre_ir::{Function, Terminator};
use ochre_opt::{Counted, Flow, canonicalize_loops, unroll_by};

use crate::harness::parse;

fn trip_count(first: i32, test: &str, step: i32) -> Option<u64> {
    let module = parse(&format!(
        "function @f() -> () internal {{
         start:
            jump head({first}:i32)
         head(k: i32):
            more: bool = {test}
            branch more, body, done
         body:
            next: i32 = add k, {step}:i32
            jump head(next)
         done:
            return
         }}"
    ));
    let mut function = module.functions.into_iter().next().unwrap().1;
    let flow = canonicalize_loops(&mut function);
    Counted::of(&function, &flow, &flow.homes(&function), flow.loops.iter().next()?)?.trip_count(&function)
}

#[test]
fn trip_counts() {
    assert_eq!(trip_count(0, "slt k, 10:i32", 3), Some(4));
    assert_eq!(trip_count(0, "sle k, 9:i32", 3), Some(4));
    assert_eq!(trip_count(9, "slt -1:i32, k", -1), Some(10));
    assert_eq!(trip_count(8, "ne k, 0:i32", -2), Some(4));
    assert_eq!(trip_count(5, "ult k, 5:i32", 1), Some(0));
    assert_eq!(trip_count(7, "ne k, 0:i32", -2), None);
    assert_eq!(trip_count(0, "sle k, 0x7fffffff:i32", 1), None);
}

/// Checks all that [`canonicalize_loops`] promises.
pub fn assert_canonical(function: &Function) {
    let flow = Flow::new(function);
    let (Flow { cfg, loops, .. }, homes) = (&flow, flow.homes(function));
    assert!(!loops.is_irreducible());
    for of in loops.iter() {
        assert_eq!(cfg.predecessors(loops.header(of)).len(), 2);
        assert!(matches!(function[flow.preheader(of)].end, Terminator::Jump(_)));
        let targets = loops.blocks(of).iter().flat_map(|&block| function[block].end.edges()).map(|edge| edge.block);
        for exit in targets.filter(|&block| !loops.contains(of, block)) {
            assert!(cfg.predecessors(exit).iter().all(|edge| loops.contains(of, edge.0)));
        }
    }
    for &block in cfg.order() {
        let args = function[block].body.iter().flat_map(|&value| function[value].args.iter().copied());
        for value in args.chain(function[block].end.uses()) {
            assert!(loops.innermost(homes[value]).is_none_or(|home| loops.contains(home, block)), "{value} leaks");
        }
    }
}

pub fn unroll_inner_loops(function: &mut Function, times: u32) {
    let flow = Flow::new(function);
    let homes = flow.homes(function);
    for of in flow.loops.iter().filter(|&of| flow.loops.children(of).is_empty()) {
        Counted::of(function, &flow, &homes, of).map(|counted| unroll_by(function, &flow, of, &counted, times));
    }
}
