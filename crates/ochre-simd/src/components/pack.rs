//! Grows packs from seeds, through operands and the parameters of blocks, and writes their instructions.

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{Cfg, split_constant};
use ochre_ir::{Access, Block, Function, Op, Type, Value, ValueData};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::Members;
use super::seeds::is_alike;

/// Where a value is defined. The counts are of its block's instructions, up to and with its own.
#[derive(Clone, Copy, Default)]
struct Site {
    block: Option<Block>,
    index: u32,
    accesses: u32,
    writes: u32,
}

/// New instructions follow an old one, or open or close a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    Start(Block),
    After(Value),
    End(Block),
}

pub struct Packer<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    sites: SecondaryMap<Value, Site>,
    vectors: FxHashMap<Members, Value>,
    packed: EntitySet<Value>,
    /// Packs whose vectors have no operands yet.
    unfed: Vec<(Members, Value)>,
    added: FxHashMap<Point, Vec<Value>>,
    /// The member that each new extraction stands for.
    extracted: FxHashMap<Value, Value>,
}

impl<'a> Packer<'a> {
    pub fn new(function: &'a mut Function, cfg: &'a Cfg) -> Packer<'a> {
        let mut sites = SecondaryMap::new();
        for &block in cfg.order() {
            let mut site = Site { block: Some(block), ..Site::default() };
            function[block].params.iter().for_each(|&param| sites[param] = site);
            for &value in &function[block].body {
                let op = function[value].op;
                site.index += 1;
                site.accesses += u32::from(!op.is_pure());
                site.writes += u32::from(!op.is_pure() && !matches!(op, Op::Load(access) if !access.volatile));
                sites[value] = site;
            }
        }
        let (vectors, packed, unfed, added, extracted) = Default::default();
        Packer { function, cfg, sites, vectors, packed, unfed, added, extracted }
    }

    pub fn plant(&mut self, members: &Members) -> Option<Value> {
        let planted = self.pack(members);
        while let Some((members, vector)) = self.unfed.pop() {
            self.feed(&members, vector);
        }
        planted
    }

    /// `test` joins all the comparisons by one operation.
    pub fn plant_test(&mut self, test: Value, comparisons: &Members) {
        if let Op::Binary(op) = self.function[test].op
            && !self.packed.contains(test)
            && let Some(outcomes) = self.plant(comparisons)
        {
            (self.function[test].op, self.function[test].args) = (Op::Reduce(op), smallvec![outcomes]);
        }
    }

    fn last(&self, members: &Members) -> Value {
        *members.iter().max_by_key(|&&member| self.sites[member].index).expect("a pack has members")
    }

    fn can_pack(&self, members: &Members) -> bool {
        let (function, first) = (&*self.function, members[0]);
        let Some(block) = self.sites[first].block else { return false };
        let is_free = |(lane, &member): (usize, &Value)| {
            self.sites[member].block == Some(block)
                && !self.packed.contains(member)
                && !members[..lane].contains(&member)
        };
        let span = |count: fn(&Site) -> u32| {
            let counts = members.iter().map(|&member| count(&self.sites[member]));
            (counts.clone().max().unwrap_or(0) - counts.min().unwrap_or(0)) as usize
        };
        members.iter().enumerate().all(is_free)
            && match function[first].op {
                Op::Param => block != Function::ENTRY && members.iter().all(|&it| function[it].op == Op::Param),
                _ if !members.iter().all(|&member| is_alike(function, first, member)) => false,
                Op::Load(_) => self.are_consecutive(members) && span(|site| site.writes) == 0,
                Op::Store(_) => self.are_consecutive(members) && span(|site| site.accesses) == members.len() - 1,
                _ => true,
            }
    }

    fn are_consecutive(&self, accesses: &Members) -> bool {
        let address = |access: Value| split_constant(self.function, self.function[access].args[0]);
        let ((base, start), size) = (address(accesses[0]), moved_type(self.function, accesses[0]).bytes() as i64);
        (0..).zip(accesses).all(|(lane, &access)| address(access) == (base, start.wrapping_add(lane * size)))
    }

    /// The vector instruction or parameter that stands for the members, if there can be one.
    fn pack(&mut self, members: &Members) -> Option<Value> {
        if let Some(&vector) = self.vectors.get(members) {
            return Some(vector);
        }
        let block = self.sites[members[0]].block.filter(|_| self.can_pack(members))?;
        let first = self.function[members[0]].clone();
        let ty = if first.ty == Type::VOID { first.ty } else { first.ty.with_lanes(members.len() as u16) };
        let op = match first.op {
            Op::Load(access) => Op::Load(Access { streaming: false, ..access }),
            Op::Store(access) => Op::Store(Access { streaming: false, ..access }),
            op => op,
        };
        let vector = match op {
            Op::Param => self.function.add_param(block, ty),
            _ => self.function.values.push(ValueData { op, ty, ..first }),
        };
        members.iter().for_each(|&member| _ = self.packed.insert(member));
        self.vectors.insert(members.clone(), vector);
        self.unfed.push((members.clone(), vector));
        Some(vector)
    }

    /// Gives a vector its operands, and its place.
    fn feed(&mut self, members: &Members, vector: Value) {
        let (op, block) = (self.function[vector].op, self.sites[members[0]].block.expect("it could be packed"));
        let point = if op == Op::Param { Point::Start(block) } else { Point::After(self.last(members)) };
        if op == Op::Param {
            self.feed_parameter(members, vector, block);
        } else {
            // An access keeps the address of its first member.
            for at in usize::from(!op.is_pure())..self.function[vector].args.len() {
                let operands = members.iter().map(|&member| self.function[member].args[at]).collect();
                self.function[vector].args[at] = self.vector_of(&operands, point);
            }
            self.added.entry(point).or_default().push(vector);
        }
        for (lane, &member) in (0..).zip(members).filter(|_| !op.writes_memory()) {
            let (lane, ty) = (self.function.constant(Type::I32, lane), self.function.ty(member));
            let extract = self.add(point, Op::Extract, ty, &[vector, lane]);
            self.extracted.insert(extract, member);
        }
    }

    fn feed_parameter(&mut self, members: &Members, vector: Value, block: Block) {
        let params = &self.function[block].params;
        let index = |param: &Value| params.iter().position(|other| other == param).expect("it is this block's");
        let (indices, own, count) = (Vec::from_iter(members.iter().map(index)), index(&vector), params.len());
        for &(from, edge) in self.cfg.predecessors(block) {
            let args = indices.iter().map(|&at| self.function[from].end.edges()[edge].args[at]).collect();
            let passed = self.vector_of(&args, Point::End(from));
            // Parameters that are not fed yet get theirs later.
            let args = &mut self.function[from].end.edges_mut()[edge].args;
            args.resize(count.max(args.len()), passed);
            args[own] = passed;
        }
    }

    /// A vector of these values, for use at a point that all of them reach.
    fn vector_of(&mut self, values: &Members, point: Point) -> Value {
        let ty = self.function.ty(values[0]).with_lanes(values.len() as u16);
        let constants: Option<Vec<u64>> = values.iter().map(|&value| self.function.as_constant(value)).collect();
        let is_uniform = values.iter().all(|&value| value == values[0]);
        match constants {
            Some(constants) if is_uniform => self.function.constant(ty, constants[0]),
            Some(constants) => {
                let list = self.function.lane_lists.push(constants.into());
                self.function.literal(Op::Lanes(list), ty)
            }
            None if is_uniform => self.add(point, Op::Splat, ty, &[values[0]]),
            None => self.pack(values).unwrap_or_else(|| {
                (0..).zip(values).fold(self.function.undef(ty), |vector, (lane, &value)| {
                    let lane = self.function.constant(Type::I32, lane);
                    self.add(point, Op::Insert, ty, &[vector, lane, value])
                })
            }),
        }
    }

    fn add(&mut self, point: Point, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.add_value(op, ty, args);
        self.added.entry(point).or_default().push(value);
        value
    }

    /// Puts the new instructions in their places. From there on, members are taken from their vectors.
    pub fn finish(mut self) -> bool {
        let (function, mut replaced) = (self.function, SecondaryMap::<Value, Option<Value>>::new());
        for &block in self.cfg.order() {
            let mut added = |point: Point| self.added.remove(&point).unwrap_or_default();
            let mut body = added(Point::Start(block));
            for value in std::mem::take(&mut function[block].body) {
                body.extend((!self.packed.contains(value) || !function[value].op.writes_memory()).then_some(value));
                body.extend(added(Point::After(value)));
            }
            body.extend(added(Point::End(block)));
            for &value in &body {
                function[value].args.iter_mut().for_each(|arg| *arg = replaced[*arg].unwrap_or(*arg));
                if let Some(&member) = self.extracted.get(&value) {
                    replaced[member] = Some(value);
                }
            }
            function[block].end.uses_mut().for_each(|arg| *arg = replaced[*arg].unwrap_or(*arg));
            function[block].body = body;
        }
        !self.vectors.is_empty()
    }
}
