//! Widens calls. A callee is widened once for each pattern of arguments that it gets, and runs one vector at a time.
//!
//! With one lane, a callee that returns nothing runs the whole tile, if all of that makes the call.

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ochre_ir::analysis::{Shape, Spread};
use ochre_ir::edit::{add_function_param, run_only_if};
use ochre_ir::{FuncId, Function, Linkage, Module, Op, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::{Mask, Widener};
use crate::Config;
use crate::components::Parts;
use crate::explain::remark::{self, Remark};
use crate::mask::Masked;
use crate::schedule::{Part, Tile};
use crate::survey::small::SmallObjects;
use crate::trips::{self, TripLanes};
use crate::widen::output::{Output, flat};

/// After this many versions of a function, further calls share one that takes their values as vectors.
const MOST_VERSIONS: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Version {
    callee: FuncId,
    tile: Tile,
    params: Vec<Shape>,
    /// It takes a mask as its last parameter.
    masked: bool,
}

/// The widened functions, other than the kernel's.
pub struct Callees {
    trip_lanes: TripLanes,
    results: SecondaryMap<FuncId, Vec<Type>>,
    ids: FxHashMap<Version, FuncId>,
    versions: PrimaryMap<FuncId, Version>,
    counts: SecondaryMap<FuncId, usize>,
    /// The functions that lanes run one after another, masked for one lane.
    in_turns: FxHashMap<FuncId, Rc<Masked>>,
}

impl Callees {
    pub fn new(
        module: &Module,
        trip_lanes: TripLanes,
        in_turns: &[FuncId],
        small: &SmallObjects,
        config: Config,
    ) -> Callees {
        let results = module.functions.iter().map(|(id, function)| (id, function.results.clone())).collect();
        let scalar = |id: FuncId| Masked::new(module.functions[id].clone(), Vec::new(), Tile::single(1), small, config);
        let in_turns = in_turns.iter().map(|&id| (id, Rc::new(remark::unless(true, || scalar(id))))).collect();
        let (ids, versions, counts) = Default::default();
        Callees { trip_lanes, results, ids, versions, counts, in_turns }
    }

    fn request(&mut self, mut version: Version, types: &[Type]) -> (FuncId, Version) {
        if !self.ids.contains_key(&version) && self.counts[version.callee] >= MOST_VERSIONS && version.tile.lanes > 1 {
            for (shape, ty) in version.params.iter_mut().zip(types) {
                // The lane's number is the only stride worth keeping, and uniform pointers save gathers.
                let keeps =
                    (ty.space().is_some() && shape.is_uniform()) || (shape.zeros == 32 && shape.step() == Some(1));
                *shape = if keeps { *shape } else { Shape::VARYING };
            }
        }
        let id = *self.ids.entry(version.clone()).or_insert_with(|| {
            self.counts[version.callee] += 1;
            self.versions.push(version.clone())
        });
        (id, version)
    }

    /// Widens all that has been called, and all that that calls.
    pub fn finish(
        mut self,
        module: &Module,
        small: &SmallObjects,
        config: Config,
    ) -> PrimaryMap<FuncId, (Function, Parts)> {
        let mut functions = PrimaryMap::new();
        while let Some(version) = self.versions.get(functions.next_key()).cloned() {
            let (mut source, mut shapes) = (module.functions[version.callee].clone(), version.params);
            let trip_lanes = self.trip_lanes[version.callee];
            let tile = trip_lanes.map_or(version.tile, Tile::single);
            if trip_lanes.is_some() {
                shapes[0] = trips::LANE;
            }
            if version.masked {
                let mask = add_function_param(&mut source, Type::BOOL);
                run_only_if(&mut source, |_| mask);
                shapes.push(Shape::VARYING);
            }
            let (mut params, mut places) = (Vec::new(), Vec::new());
            for (&ty, shape) in source.params.iter().zip(&shapes) {
                let widened = flat(ty).with_lanes(if shape.is_varying() { tile.lanes } else { 1 });
                places.push((params.len(), shape.axes));
                params.extend(tile.on(shape.axes).parts().map(|_| widened));
            }
            let results = source.results.iter().map(|&ty| flat(ty).with_lanes(version.tile.lanes)).collect();
            let name = format!("{}.{}", source.name, functions.len());
            let mut function = Function::define(name, Linkage::Internal, params, results);
            (function.inline, function.position) = (ochre_ir::Inline::Never, source.position);
            let mask = || Masked::new(source, shapes, tile, small, config);
            let (mut out, masked) = (Output::new(function, config), remark::unless(trip_lanes.is_some(), mask));
            let param = |out: &mut Output, index: usize, part: Part| {
                let (first, axes) = places[index];
                out.function[Function::ENTRY].params[first + tile.index(axes, part)]
            };
            let results =
                Widener::new(&mut out, &mut self, &masked, &PrimaryMap::new()).run(param, trip_lanes.is_none());
            out.b().ret(&results);
            functions.push(out.finish());
        }
        functions
    }
}

impl Widener<'_> {
    pub(super) fn call(&mut self, call: Value, callee: FuncId) {
        let in_turns = self.callees.in_turns.get(&callee).cloned();
        if self.is_explained() && self.callees.trip_lanes[callee].is_none() {
            remark::note(
                self.source[call].position,
                if in_turns.is_some() { Remark::Retry } else { Remark::Call(callee) },
            );
        }
        let results = match in_turns {
            Some(callee) => self.tile.parts().flat_map(|part| self.call_in_turns(call, &callee, part)).collect(),
            None if self.suits_whole_tile(call, callee) => return self.call_with_tile(call, callee),
            None => self.call_widened(call, callee),
        };
        self.first[call] = self.held.len() as u32;
        self.held.extend(results.into_iter().map(|value| super::Widened {
            value,
            block: self.out.block,
            spelled_out: None,
        }));
    }

    fn suits_whole_tile(&self, call: Value, callee: FuncId) -> bool {
        let is_plain = self.callees.results[callee].is_empty() && self.callees.trip_lanes[callee].is_none();
        is_plain && self.tile.lanes == 1 && !self.out.cold && !self.shapes[self.mask_argument(call)].axes.any()
    }

    fn call_with_tile(&mut self, call: Value, callee: FuncId) {
        let (_, args) = self.source[call].args.split_last().expect("the linearizer appends the mask");
        let params = args.iter().map(|&arg| Shape::UNIFORM.on(self.shapes[arg].axes)).collect();
        let (id, _) = self.callees.request(Version { callee, tile: self.tile, params, masked: false }, &[]);
        let mut passed = Values::new();
        for &arg in args {
            passed.extend(self.tile.on(self.shapes[arg].axes).parts().map(|part| self.scalar(arg, part)));
        }
        self.if_anyone(call, Part::default(), &[], |out| out.b().call(id, &passed, &[]));
    }

    /// Gives the results of each part in turn.
    fn call_widened(&mut self, call: Value, callee: FuncId) -> Vec<Value> {
        let (mask, args) = self.source[call].args.split_last().expect("the linearizer appends the mask");
        let passed = |&arg: &Value| {
            let shape = self.shapes[arg];
            let zeros = if shape.is_uniform() { 0 } else { shape.zeros.min(32) };
            shape.step().map_or(Shape::VARYING, |step| Shape { axes: Spread::NONE, ..Shape::strided(step, zeros) })
        };
        let (tile, params) = (Tile::single(self.tile.lanes), args.iter().map(passed).collect());
        let version = Version { callee, tile, params, masked: self.shapes[*mask].is_varying() };
        let types: Vec<Type> = args.iter().map(|&arg| self.source.ty(arg)).collect();
        let (id, version) = self.callees.request(version, &types);
        let results: Vec<Type> =
            self.callees.results[callee].iter().map(|&ty| flat(ty).with_lanes(self.tile.lanes)).collect();
        let mut all = Vec::new();
        for part in self.tile.parts() {
            let passed = args.iter().zip(&version.params).map(|(&arg, shape)| self.get(arg, part, shape.is_varying()));
            let mut passed: Values = passed.collect();
            if let Mask::Lanes(mask) = self.mask(call, self.tile.spread(), part) {
                passed.push(mask);
            }
            all.extend(self.if_anyone(call, part, &results, |out| out.b().call(id, &passed, &results)));
        }
        all
    }

    pub(super) fn result(&mut self, result: Value, index: u32) {
        let call = self.source[result].args[0];
        let Op::Call(callee) = self.source[call].op else { unreachable!("the CPU runs no inline assembly") };
        let count = self.callees.results[callee].len();
        self.define(result, |this, part| {
            this.held[this.first[call] as usize + this.tile.index(this.tile.spread(), part) * count + index as usize]
                .value
        });
    }
}
