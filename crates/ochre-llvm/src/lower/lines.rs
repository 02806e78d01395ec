//! DWARF line tables, for programs built with `-g`. Inlined code keeps its own lines, but is no frame of its own.
//!
//! A program that is also built with `-cl-opt-disable` gets the [frames](super::frames) and variables of its source.

use ochre_ir::{Block, Function, Location, Module, Position, Value};

use super::frames::Frames;
use crate::bindings::{DebugInfo, DebugLocation, DebugScope, Emitter, Func, Val};

/// The file of code that has no source.
pub const BUILT_IN_FILE: &str = "<built-in>";

pub struct Lines<'c> {
    module: &'c Module,
    /// Its files are the module's, and then [`BUILT_IN_FILE`].
    info: DebugInfo<'c>,
    frames: Option<Frames<'c>>,
    /// Without frames: the scope of the function that is being written, and where that starts.
    function: Option<(DebugScope<'c>, DebugLocation<'c>)>,
}

pub fn point(module: &Module, location: Option<&Location>) -> (usize, u32, u32) {
    location.map_or((module.files.len(), 0, 0), |at| (at.file.as_u32() as usize, at.line, at.column))
}

impl<'c> Lines<'c> {
    pub fn new(emit: &'c Emitter<'c>, module: &'c Module, entry: &Function) -> Lines<'c> {
        let printable = |name: &str| if name.is_empty() { "?".into() } else { name.replace('\0', "?") };
        let files: Vec<String> =
            module.files.values().map(String::as_str).chain([BUILT_IN_FILE]).map(printable).collect();
        let (main_file, ..) = point(module, module.location(entry.position));
        let info = DebugInfo::new(emit, &files, main_file, module.debugging.is_empty());
        let frames = (!module.debugging.is_empty()).then(|| Frames::new(emit, module, &info));
        Lines { module, info, frames, function: None }
    }

    /// Describes a function, whose instructions are to be written next.
    pub fn begin(&mut self, function: &Function, handle: Func<'c>) {
        if let Some(frames) = &mut self.frames {
            return frames.begin(&self.info, function, handle);
        }
        let start @ (file, line, _) = point(self.module, self.module.location(function.position));
        let scope = self.info.function(super::source_name(&function.name), file, line, Some(handle));
        self.function = Some((scope, self.info.location(scope, start, None)));
        self.move_to_start();
    }

    pub fn before_block(&mut self, function: &Function, block: Block) {
        if let Some(frames) = &mut self.frames {
            return frames.before_block(&self.info, function, block);
        }
        let mut positions = function[block].body.iter().map(|&value| function[value].position);
        self.move_to_start();
        self.move_to(positions.find(|&at| at != Position::NONE).unwrap_or(function[block].position));
    }

    /// `address` is the instruction's first argument, if it is a store.
    pub fn before_instruction(&mut self, function: &Function, value: Value, address: Option<Val<'c>>) {
        match &mut self.frames {
            Some(frames) => frames.before_instruction(&self.info, &function[value], address),
            None => self.move_to(function[value].position),
        }
    }

    pub fn before_terminator(&mut self, function: &Function, block: Block) {
        match &mut self.frames {
            Some(frames) => frames.before_terminator(&self.info, &function[block]),
            None => self.move_to(function[block].position),
        }
    }

    /// The start of the function stands for blocks that the compiler adds, such as the loops over work-items.
    fn move_to_start(&self) {
        self.info.move_to(self.function.map(|(_, start)| start));
    }

    /// An instruction that the compiler has added counts for its neighbour, which it most likely serves.
    fn move_to(&self, position: Position) {
        if let Some(((scope, _), at)) = self.function.zip(self.module.location(position)) {
            self.info.move_to(Some(self.info.location(scope, point(self.module, Some(at)), None)));
        }
    }
}
