//! The analyses and the SSA builder on random graphs, against their definitions worked out slowly.

use std::collections::BTreeSet;

use fastrand::Rng;
use ochre_ir::analysis::{Cfg, Dominators, Loops};
use ochre_ir::interpret::Interpreter;
use ochre_ir::ssa::Variables;
use ochre_ir::{Binary, Block, Builder, Cast, Compare, Function, Linkage, Module, Type};

/// Each block's two successors. None is the entry.
fn random_graph(rng: &mut Rng) -> Vec<[usize; 2]> {
    let count = rng.usize(2..14);
    let mut successor = |from: usize| if rng.bool() { (from + 1).min(count - 1) } else { rng.usize(1..count) };
    (0..count).map(|from| [successor(from), successor(from)]).collect()
}

fn block(index: usize) -> Block {
    Block::from_u32(index as u32)
}

fn function_of(graph: &[[usize; 2]]) -> Function {
    let mut function = Function::define("f", Linkage::External, vec![Type::BOOL], vec![]);
    let condition = function[Function::ENTRY].params[0];
    (1..graph.len()).for_each(|_| _ = function.add_block());
    for (from, &[then, otherwise]) in graph.iter().enumerate() {
        Builder::new(&mut function, block(from)).branch(condition, block(then), block(otherwise));
    }
    function
}

fn reached(graph: &[[usize; 2]], start: usize, avoided: Option<usize>) -> BTreeSet<usize> {
    let (mut seen, mut work) = (BTreeSet::new(), vec![start]);
    while let Some(next) = work.pop() {
        if Some(next) != avoided && seen.insert(next) {
            work.extend(graph[next]);
        }
    }
    seen
}

#[test]
fn dominators_and_loops_meet_their_definitions() {
    let mut irreducible = 0;
    for seed in 0..2000 {
        let graph = random_graph(&mut Rng::with_seed(seed));
        let cfg = Cfg::new(&function_of(&graph));
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let live = reached(&graph, 0, None);
        let dominates = |a, b| live.contains(&b) && !reached(&graph, 0, Some(a)).contains(&b);
        assert_eq!(cfg.order().len(), live.len());
        let mut backwards = false;
        for a in 0..graph.len() {
            for b in 0..graph.len() {
                assert_eq!(dominators.dominates(block(a), block(b)), dominates(a, b), "seed {seed}: {a}, {b}");
            }
            let latches: Vec<_> = (0..graph.len()).filter(|&b| graph[b].contains(&a) && dominates(a, b)).collect();
            let found = loops.headed_by(block(a));
            assert_eq!(found.map_or(0, |found| loops.latches(found).len()), latches.len(), "seed {seed}");
            if let Some(found) = found {
                let returns = |b| latches.iter().any(|latch| reached(&graph, b, Some(a)).contains(latch));
                let members: BTreeSet<_> = live.iter().filter(|&&b| b == a || returns(b)).map(|&b| block(b)).collect();
                assert_eq!(loops.blocks(found).iter().copied().collect::<BTreeSet<_>>(), members, "seed {seed}");
                assert!((0..graph.len()).all(|b| loops.contains(found, block(b)) == members.contains(&block(b))));
                let around = loops.iter().filter(|&other| loops.contains(other, block(a))).count();
                assert_eq!(loops.depth(found) as usize, around, "seed {seed}");
            }
            let goes_back = |&to: &usize| !dominates(to, a) && loops.rank(block(to)) <= loops.rank(block(a));
            backwards |= live.contains(&a) && graph[a].iter().any(goes_back);
        }
        assert_eq!(loops.is_irreducible(), backwards, "seed {seed}");
        irreducible += usize::from(backwards);
    }
    assert!((200..1800).contains(&irreducible), "both kinds of graph are covered");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let count = 200_000;
    let graph: Vec<_> = (0..count).map(|from| [(from + 1).min(count - 1), 1]).collect();
    let cfg = Cfg::new(&function_of(&graph));
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    assert_eq!(dominators.idom(block(count - 1)), Some(block(count - 2)));
    assert_eq!(loops.blocks(loops.headed_by(block(1)).unwrap()).len(), count - 1);
}

/// Each block does `x[a] = x[b] * 3 + x[c] + 1` or `x[a] = x[b]`, and branches on a bit of `x[a]` while fuel lasts.
#[test]
fn ssa_form_computes_what_the_variables_do() {
    const FUEL: u64 = 40;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let graph = random_graph(&mut rng);
        let work: Vec<[usize; 3]> = graph.iter().map(|_| [rng.usize(..4), rng.usize(..4), rng.usize(..6)]).collect();

        let (mut x, mut at) = ([0u64; 4], 0);
        for _ in 0..FUEL {
            let [a, b, c] = work[at];
            x[a] = x.get(c).map_or(x[b], |c| x[b].wrapping_mul(3).wrapping_add(*c).wrapping_add(1));
            at = graph[at][usize::from(x[a] & 1 == 0)];
        }

        let mut function = Function::define("f", Linkage::External, vec![], vec![Type::I64; 4]);
        (0..graph.len()).for_each(|_| _ = function.add_block());
        let exit = block(graph.len());
        let mut variables = Variables::new();
        let names = [(); 4].map(|()| variables.declare(Type::I64));
        let used = variables.declare(Type::I64);
        let mut order: Vec<_> = (0..graph.len()).collect();
        rng.shuffle(&mut order);
        for from in order {
            let (here, [a, b, c]) = (block(from), work[from]);
            let mut builder = Builder::new(&mut function, here);
            let mut value = variables.read(builder.function, here, names[b]);
            if let Some(&c) = names.get(c) {
                let addend = variables.read(builder.function, here, c);
                value = builder.binary_with_constant(Binary::Mul, value, 3);
                value = builder.binary(Binary::Add, value, addend);
                value = builder.binary_with_constant(Binary::Add, value, 1);
            }
            variables.define(here, names[a], value);
            let count = variables.read(builder.function, here, used);
            let count = builder.binary_with_constant(Binary::Add, count, 1);
            variables.define(here, used, count);
            let (fuel, onward) = (builder.constant(Type::I64, FUEL), builder.function.add_block());
            let spent = builder.compare(Compare::Eq, count, fuel);
            builder.branch(spent, exit, onward);
            builder.block = onward;
            let odd = builder.cast(Cast::Trunc, Type::BOOL, value);
            builder.branch(odd, block(graph[from][0]), block(graph[from][1]));
        }
        let results = names.map(|name| variables.read(&mut function, exit, name));
        Builder::new(&mut function, exit).ret(&results);
        variables.finish(&mut function);

        let cfg = Cfg::new(&function);
        for &to in cfg.order() {
            for (index, &param) in function[to].params.iter().enumerate() {
                let args =
                    cfg.predecessors(to).iter().map(|&(from, edge)| function[from].end.edges()[edge].args[index]);
                assert!(args.filter(|&arg| arg != param).collect::<BTreeSet<_>>().len() > 1, "{param} is trivial");
            }
        }
        let mut module = Module::default();
        let id = module.functions.push(function);
        ochre_ir::verify(&module).unwrap();
        assert_eq!(Interpreter::new(&module, crate::TARGET).call(id, &[]).unwrap(), x, "seed {seed}");
    }
}
