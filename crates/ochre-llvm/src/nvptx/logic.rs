//! Covers bitwise operations with as few three-input instructions as it can find.
//!
//! `lop3` computes any function of three words. NVIDIA's assembler forms it only from operations that have one user, so it
//! takes two for a hash's majority function once `x ^ y` is shared between rounds, where one will do:
//!
//! ```text
//! t = x ^ y;  m = (x & y) | (z & t)        becomes        m = lop3(x, y, z, 0xe8)
//! ```
//!
//! This is the mapping of a circuit to look-up tables (Mishchenko and others, "Combinational and sequential mapping with
//! priority cuts"): list each operation's *cuts*, the sets of up to three values that decide it, pick one by area flow,
//! and then by exact area. A cut's table is computed from the operations themselves, so any cover is right.

use rustc_hash::FxHashMap;

use crate::bindings::{Emitter, Instruction, Opcode::*, Val};

/// With fewer operations in a block, the assembler's own cover is as good.
const LEAST_GATES: usize = 32;
const MOST_CUTS: usize = 12;
/// How far the cost of a cut is followed, which keeps the time linear.
const DEEPEST: u32 = 16;
/// The table of each input itself, as `lop3` numbers the rows.
const INPUTS: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// Nodes, in rising order.
type Cut = Vec<usize>;

/// A bitwise operation of the block, or a value that one uses.
struct Node<'c> {
    value: Val<'c>,
    gate: Option<(Instruction<'c>, Cut)>,
    cuts: Vec<Cut>,
    chosen: Cut,
    /// The instructions that it costs each of its users.
    flow: f64,
    /// Its users outside the circuit, and the chosen cuts that need it.
    references: u32,
}

pub fn cover(emit: &Emitter) {
    let uses = emit.use_counts();
    for block in emit.instructions().chunk_by(|a, b| a.label() == b.label()) {
        let gates: Vec<_> = block.iter().copied().filter(|&instruction| is_gate(emit, instruction)).collect();
        if gates.len() >= LEAST_GATES {
            let mut circuit = Circuit::new(&gates, &uses);
            circuit.choose();
            circuit.write(emit);
        }
    }
}

/// Masks are left to the assembler, which often joins them with a shift or a comparison.
fn is_gate(emit: &Emitter, instruction: Instruction) -> bool {
    let ty = emit.type_of(instruction.into());
    let is_complement = || instruction.opcode() == LLVMXor && instruction.operand(1) == emit.integer(ty, u64::MAX);
    matches!(instruction.opcode(), LLVMAnd | LLVMOr | LLVMXor)
        && (ty == emit.int(32) || ty == emit.int(64))
        && instruction.operand(0).as_integer().is_none()
        && (instruction.operand(1).as_integer().is_none() || is_complement())
}

struct Circuit<'c>(Vec<Node<'c>>);

impl<'c> Circuit<'c> {
    fn new(gates: &[Instruction<'c>], uses: &FxHashMap<Val<'c>, u32>) -> Circuit<'c> {
        let (mut nodes, mut numbers) = (Vec::<Node>::new(), FxHashMap::default());
        let node = |value: Val<'c>| {
            let references = uses.get(&value).copied().unwrap_or(0);
            Node { value, gate: None, cuts: Vec::new(), chosen: Cut::new(), flow: 0.0, references }
        };
        for &gate in gates {
            let mut inputs = Cut::new();
            for (_, operand) in gate.operands().filter(|&(_, operand)| !operand.is_all_ones()) {
                let number = *numbers.entry(operand).or_insert_with(|| {
                    nodes.push(node(operand));
                    nodes.len() - 1
                });
                nodes[number].references = nodes[number].references.saturating_sub(1);
                inputs.push(number);
            }
            let mut cuts = joined_cuts(&nodes, &inputs);
            let flow = |cut: &Cut| 1.0 + cut.iter().map(|&leaf| nodes[leaf].flow).sum::<f64>();
            cuts.sort_by(|a, b| flow(a).total_cmp(&flow(b)).then(a.len().cmp(&b.len())));
            cuts.truncate(MOST_CUTS);
            let new = node(gate.into());
            let flow = flow(&cuts[0]) / f64::from(new.references.max(1));
            numbers.insert(new.value, nodes.len());
            nodes.push(Node { gate: Some((gate, inputs)), chosen: cuts[0].clone(), cuts, flow, ..new });
        }
        Circuit(nodes)
    }

    fn choose(&mut self) {
        for _ in 0..3 {
            let outputs: Vec<u32> = self.0.iter().map(|node| node.references).collect();
            self.count_references();
            for number in 0..self.0.len() {
                if self.0[number].gate.is_some() && self.0[number].references > 0 {
                    self.choose_by_exact_area(number);
                }
            }
            self.0.iter_mut().zip(outputs).for_each(|(node, references)| node.references = references);
        }
        self.count_references();
    }

    fn count_references(&mut self) {
        for number in (0..self.0.len()).rev() {
            if self.0[number].references > 0 {
                self.0[number].chosen.clone().into_iter().for_each(|leaf| self.0[leaf].references += 1);
            }
        }
    }

    fn choose_by_exact_area(&mut self, number: usize) {
        self.refer(&self.0[number].chosen.clone(), -1, DEEPEST);
        let mut cuts = self.0[number].cuts.clone();
        let area = |cut: &Cut| {
            let added = self.refer(cut, 1, DEEPEST);
            self.refer(cut, -1, DEEPEST);
            added
        };
        cuts.sort_by_cached_key(area);
        self.refer(&cuts[0], 1, DEEPEST);
        self.0[number].chosen = cuts.swap_remove(0);
    }

    /// Adds or takes a reference to each leaf, and counts the instructions that come or go with that.
    fn refer(&mut self, cut: &Cut, change: i32, depth: u32) -> u32 {
        let mut area = 0;
        for &leaf in cut {
            let before = self.0[leaf].references;
            self.0[leaf].references = before.saturating_add_signed(change);
            if before.min(self.0[leaf].references) == 0 && self.0[leaf].gate.is_some() && depth > 0 {
                area += 1 + self.refer(&self.0[leaf].chosen.clone(), change, depth - 1);
            }
        }
        area
    }

    fn table(&self, number: usize, cut: &Cut, known: &mut FxHashMap<usize, u8>) -> u8 {
        if let Some(table) =
            cut.iter().position(|&leaf| leaf == number).map(|at| INPUTS[at]).or(known.get(&number).copied())
        {
            return table;
        }
        let (gate, inputs) = self.0[number].gate.as_ref().expect("every path from an input passes a cut");
        let [a, b] = [0, 1].map(|at| inputs.get(at).map_or(u8::MAX, |&input| self.table(input, cut, known)));
        let table = match gate.opcode() {
            LLVMAnd => a & b,
            LLVMOr => a | b,
            _ => a ^ b,
        };
        *known.entry(number).or_insert(table)
    }

    /// Users come first, so that each finds its leaves as they were, and follows when those are replaced.
    fn write(&self, emit: &Emitter<'c>) {
        for (number, node) in self.0.iter().enumerate().rev().filter(|(_, node)| node.references > 0) {
            let Some((gate, inputs)) = &node.gate else { continue };
            if inputs.iter().all(|input| node.chosen.contains(input)) {
                continue;
            }
            let table = self.table(number, &node.chosen, &mut FxHashMap::default());
            let args = [0, 1, 2].map(|at| self.0[*node.chosen.get(at).unwrap_or(&node.chosen[0])].value);
            emit.move_before(*gate);
            emit.replace(*gate, lop3(emit, args, table));
        }
    }
}

/// The cuts of a gate that has these inputs.
fn joined_cuts(nodes: &[Node], inputs: &Cut) -> Vec<Cut> {
    let mut cuts = vec![Cut::new()];
    for &input in inputs {
        let own = [vec![input]];
        let pairs = cuts.iter().flat_map(|cut| own.iter().chain(&nodes[input].cuts).map(move |more| (cut, more)));
        let union = |(cut, more): (&Cut, &Cut)| {
            let mut both = [&cut[..], &more[..]].concat();
            both.sort_unstable();
            both.dedup();
            (both.len() <= INPUTS.len()).then_some(both)
        };
        cuts = pairs.filter_map(union).collect();
    }
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

fn lop3<'c>(emit: &Emitter<'c>, args: [Val<'c>; 3], table: u8) -> Val<'c> {
    let ty = emit.type_of(args[0]);
    if ty == emit.int(32) {
        return emit.inline_asm(&format!("lop3.b32 $0, $1, $2, $3, {table};"), "=r,r,r,r", false, ty, &args);
    }
    let text = format!(
        "{{ .reg .b32 a, b, c, d, e, f; mov.b64 {{a, d}}, $1; mov.b64 {{b, e}}, $2; mov.b64 {{c, f}}, $3; \
         lop3.b32 a, a, b, c, {table}; lop3.b32 d, d, e, f, {table}; mov.b64 $0, {{a, d}}; }}"
    );
    emit.inline_asm(&text, "=l,l,l,l", false, ty, &args)
}
