//! Internal to Ochre: the built-in functions of OpenCL C.
//!
//! They are written in `library/`, and the build script compiles them into two tables. An entry is decoded only when a
//! program needs it.
//!
//! A definition is its own signature: any function that is not `static` is a built-in, and every function is
//! overloadable. Names that start with `__` are for the compiler and the library. An unqualified pointer accepts every
//! address space.
//!
//! | piece | meaning |
//! | --- | --- |
//! | `NAME.cl` | a unit of compilation, for one section of the specification |
//! | `typed/NAME.h` | included once for each type, by `each_type.h` or `image/each_image.h` |
//! | `types.h` | the table of scalar types, which gives `U`, `S`, `BITS`, `LEAST` and so on for `T` |
//! | `COMPONENTWISE` | the scalar definition also serves every vector width |
//! | `OR_SCALAR` | this parameter may stay a scalar when the others are vectors |
//! | `__ir_NAME(...)` | one instruction of the IR, or a field of the launch record |

#![forbid(unsafe_code)]

mod table;

use ochre_clc::Overload;
use ochre_ir::Module;
use table::Table;

/// The compiled library: signatures for the front end, and definitions for the linker.
pub struct Library {
    /// From a function's name to its overloads.
    signatures: Table<'static>,
    /// From a symbol to the module that defines it.
    definitions: Table<'static>,
}

pub fn library() -> &'static Library {
    static LIBRARY: Library = Library {
        signatures: Table(include_bytes!(concat!(env!("OUT_DIR"), "/signatures"))),
        definitions: Table(include_bytes!(concat!(env!("OUT_DIR"), "/definitions"))),
    };
    &LIBRARY
}

impl Library {
    /// The symbols of all definitions.
    pub fn symbols(&self) -> impl Iterator<Item = &'static str> {
        self.definitions.names()
    }
}

const DECODES: &str = "the build script encoded it with the same types";

impl ochre_clc::Builtins for Library {
    fn overloads(&self, name: &str) -> Vec<Overload> {
        self.signatures.get(name).map_or_else(Vec::new, |bytes| postcard::from_bytes(bytes).expect(DECODES))
    }

    fn names(&self) -> Vec<&str> {
        self.signatures.names().collect()
    }
}

impl ochre_ir::Library for Library {
    fn definition(&self, symbol: &str) -> Option<Module> {
        self.definitions.get(symbol).map(|bytes| postcard::from_bytes(bytes).expect(DECODES))
    }
}
