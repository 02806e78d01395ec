//! Finds the local memory that neighbouring groups fill alike, so that one copy can serve them all.
//!
//! In a tiled matrix product the groups of a row copy the same tile of one matrix, and those of a column the same tile of
//! the other. Four groups in a block need four tiles and not eight, and each load from a tile feeds two of them.
//!
//! An object's contents differ along the axes on which anything that is stored in it does: the value, the place, or
//! whether it is stored at all. That holds only if all of its writes are in sight, so an object differs along every axis
//! if anything but a load or a store is done with its address.

use ochre_ir::analysis::{Cfg, Object, Objects, Spread};
use ochre_ir::{Block, Function, Op, Space, Value, ValueData};
use rustc_hash::FxHashMap;

pub struct Tiles {
    objects: FxHashMap<Object, Tile>,
}

#[derive(Default)]
pub struct Tile {
    /// The instructions that give its address.
    pub addresses: Vec<Value>,
    /// With their blocks.
    stores: Vec<(Block, Value)>,
    is_out_of_sight: bool,
}

/// Whether an instruction gives the address of local memory.
pub fn is_local_object(data: &ValueData) -> bool {
    matches!(data.op, Op::GlobalAddr(_) | Op::Argument(_)) && data.ty.space() == Some(Space::Local)
}

impl Tiles {
    pub fn new(function: &Function, cfg: &Cfg) -> Tiles {
        let (origins, mut objects) = (Objects::new(function, cfg), FxHashMap::<Object, Tile>::default());
        let mut has_stray_pointer = false;
        for &block in cfg.order() {
            for &value in &function[block].body {
                let data = &function[value];
                if let Some(object) = origins.of(value).filter(|_| is_local_object(data)) {
                    objects.entry(object).or_default().addresses.push(value);
                }
                let is_local = |&(_, &arg): &(usize, &Value)| function.ty(arg).space() == Some(Space::Local);
                for (place, &pointer) in data.args.iter().enumerate().filter(is_local) {
                    let Some(tile) = origins.of(pointer).map(|object| objects.entry(object).or_default()) else {
                        has_stray_pointer = true;
                        continue;
                    };
                    match (data.op, place) {
                        (Op::PtrAdd | Op::Select | Op::Compare(_) | Op::Load(_), _) => {}
                        (Op::Store(_), 0) => tile.stores.push((block, value)),
                        _ => tile.is_out_of_sight = true,
                    }
                }
            }
        }
        objects.values_mut().for_each(|tile| tile.is_out_of_sight |= has_stray_pointer);
        Tiles { objects }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Object, &Tile)> {
        self.objects.iter().map(|(&object, tile)| (object, tile))
    }
}

impl Tile {
    /// `of_store` gives the axes along which a store differs.
    pub fn axes(&self, every: Spread, of_store: impl Fn(Block, Value) -> Spread) -> Spread {
        self.stores.iter().fold(every.when(self.is_out_of_sight), |axes, &(block, store)| axes | of_store(block, store))
    }
}
