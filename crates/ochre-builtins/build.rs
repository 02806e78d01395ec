//! Compiles `library/**/*.cl` into the two tables that `src/table.rs` reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ochre_clc::{Builtins, LibraryFile, Overload};
use ochre_ir::{Linkage, Module};

const ROOT: &str = "library";

#[derive(Default)]
struct Signatures(BTreeMap<String, Vec<Overload>>);

impl Builtins for Signatures {
    fn overloads(&self, name: &str) -> Vec<Overload> {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed={ROOT}");
    build().map_or_else(
        |log| {
            eprintln!("The built-in library has errors.\n\n{log}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn build() -> Result<(), String> {
    let mut paths = Vec::new();
    find_units(Path::new(ROOT), &mut paths).map_err(|error| format!("cannot list {ROOT}: {error}"))?;
    paths.sort();
    let files = all(paths.iter().map(|path| LibraryFile::read(Path::new(ROOT), path)))?;

    let mut signatures = Signatures::default();
    for (name, overload) in all(files.iter().map(LibraryFile::signatures))?.into_iter().flatten() {
        signatures.0.entry(name).or_default().push(overload);
    }

    let mut definitions = BTreeMap::new();
    let mut faults = Vec::new();
    for (path, modules) in paths.iter().zip(all(files.iter().map(|file| file.compile(&signatures)))?) {
        for (symbol, module) in modules {
            if let Some((other, _)) = definitions.insert(symbol.clone(), (path, module)) {
                faults.push(format!("{symbol} is defined in {} and in {}", other.display(), path.display()));
            }
        }
    }
    for (symbol, (path, module)) in &definitions {
        for missing in declarations(module).filter(|&name| !definitions.contains_key(name)) {
            faults.push(format!("{}: {symbol} uses {missing}, which no file defines", path.display()));
        }
    }
    all(faults.into_iter().map(Err::<(), _>))?;

    write_table("signatures", signatures.0.iter())?;
    write_table("definitions", definitions.iter().map(|(symbol, (_, module))| (symbol, module)))
}

fn find_units(folder: &Path, paths: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            find_units(&path, paths)?;
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            paths.push(path);
        }
    }
    Ok(())
}

/// Every result, or every error.
fn all<T>(results: impl Iterator<Item = Result<T, String>>) -> Result<Vec<T>, String> {
    let mut logs = Vec::new();
    let values = results.filter_map(|result| result.map_err(|log| logs.push(log)).ok()).collect();
    if logs.is_empty() { Ok(values) } else { Err(logs.join("\n")) }
}

/// The symbols that a module needs from the rest of the library.
fn declarations(module: &Module) -> impl Iterator<Item = &String> {
    let functions = module.functions.values().filter(|function| function.is_declaration());
    let globals =
        module.globals.values().filter(|global| global.initializer.is_none() && global.linkage == Linkage::Builtin);
    functions.map(|function| &function.name).chain(globals.map(|global| &global.name))
}

/// Writes entries, which are sorted by name.
fn write_table<'a, T: serde::Serialize + 'a>(
    file: &str,
    entries: impl ExactSizeIterator<Item = (&'a String, &'a T)>,
) -> Result<(), String> {
    let start = 4 * (entries.len() + 2);
    let mut numbers = vec![entries.len(), start];
    let mut contents = Vec::new();
    for (name, value) in entries {
        contents.extend(name.bytes().chain([0]));
        contents = postcard::to_extend(value, contents).map_err(|error| format!("cannot encode {name}: {error}"))?;
        numbers.push(start + contents.len());
    }
    let table: Vec<u8> = numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()).chain(contents).collect();
    let path = Path::new(&std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join(file);
    std::fs::write(&path, table).map_err(|error| format!("cannot write {}: {error}", path.display()))
}
