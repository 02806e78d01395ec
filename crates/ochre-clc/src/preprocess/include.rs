//! Finds and opens included files.

use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{OpenFile, Preprocessor};
use crate::lexer::{Class, Lexer, Token};
use crate::source::{Sources, Text};
use crate::symbol::sym;

const DEPTH_LIMIT: usize = 200;
const COUNT_LIMIT: usize = 1 << 18;

#[derive(Clone)]
pub struct Header {
    name: Arc<str>,
    /// `None` for an embedded header.
    path: Option<Arc<Path>>,
    text: Arc<Text>,
}

#[derive(Default)]
pub struct Headers {
    /// What has been read, by whether it is on disk and by name.
    read: FxHashMap<(bool, PathBuf), Header>,
    /// The files that have said `#pragma once`.
    once: FxHashSet<PathBuf>,
}

impl Preprocessor<'_> {
    pub(super) fn include(&mut self) {
        let written = self.file.lexer.header_name();
        let mut loc = self.file.lexer.loc();
        let line = self.line();
        let named = match written {
            Some((name, quoted)) => {
                loc.offset -= (name.len() as u32 + 2).min(loc.offset);
                Some((name, quoted))
            }
            None => {
                loc = line[0].loc;
                let mut tokens = Vec::new();
                self.expand_list(&line, &mut tokens);
                self.header_name(&tokens)
            }
        };
        let Some((name, quoted)) = named else {
            self.diagnostics.fatal(loc, "expected \"file\" or <file> after #include");
            return;
        };
        let header = match self.find_header(&name, quoted) {
            Ok(Some(header)) => header,
            Ok(None) => {
                let folders: Vec<_> = self.folders(quoted).map(|folder| format!("'{}'", shown(folder))).collect();
                let note = format!("looked in {}; add a folder with the option -I", folders.join(", "));
                self.diagnostics.fatal(loc, format!("cannot find the file '{name}'")).note(note);
                return;
            }
            Err(message) => {
                self.diagnostics.fatal(loc, message);
                return;
            }
        };
        if !self.headers.once.is_empty() && self.headers.once.contains(&identity(&header.name, &header.path)) {
            return;
        }
        if self.includers.len() >= DEPTH_LIMIT {
            let message = format!("files are included more than {DEPTH_LIMIT} deep");
            self.diagnostics.fatal(loc, message).label("does a file include itself?");
        } else if self.sources.end() as usize + header.text.bytes.len() > Sources::LIMIT
            || self.sources.files.len() > COUNT_LIMIT
        {
            let message = format!("more than {COUNT_LIMIT} files or {} bytes are included", Sources::LIMIT);
            self.diagnostics.fatal(loc, message);
        } else {
            let Header { name, path, text } = header;
            let lexer = Lexer::new(text.clone(), self.sources.add(name.clone(), text, loc).start);
            let file = OpenFile { lexer, path, name, outer_conditions: self.conditions.len() };
            self.includers.push(std::mem::replace(&mut self.file, file));
        }
    }

    /// The name that tokens spell, and whether it is in quotes.
    pub(super) fn header_name(&self, tokens: &[Token]) -> Option<(String, bool)> {
        let (text, quoted) = match tokens {
            [string, ..] if string.class == Class::String => (self.spell(&[*string]), true),
            [open, .., close] if open.symbol == sym::LT && close.symbol == sym::GT => (self.spell(tokens), false),
            _ => return None,
        };
        Some((String::from_utf8_lossy(&text[1..text.len() - 1]).into_owned(), quoted))
    }

    pub(super) fn include_once(&mut self) {
        self.headers.once.insert(identity(&self.file.name, &self.file.path));
    }

    /// The folders that are searched, in order. The working folder is the last.
    fn folders(&self, quoted: bool) -> impl Iterator<Item = &Path> {
        let beside = self.file.path.as_deref().and_then(Path::parent).filter(|_| quoted);
        beside.into_iter().chain(self.options.include_folders.iter().map(PathBuf::as_path)).chain([Path::new("")])
    }

    pub(super) fn find_header(&mut self, name: &str, quoted: bool) -> Result<Option<Header>, String> {
        let in_embedded = self.file.path.is_none() && quoted;
        let beside = Path::new(&*self.file.name).parent().filter(|_| in_embedded).map(|folder| folder.join(name));
        for wanted in beside.iter().map(PathBuf::as_path).chain([Path::new(name)]).map(normalized) {
            if let Some((name, text)) = self.environment.headers.iter().find(|h| normalized(Path::new(h.0)) == wanted) {
                let header = || Header { name: (*name).into(), path: None, text: Arc::new(Text::new(text)) };
                return Ok(Some(self.headers.read.entry((false, wanted)).or_insert_with(header).clone()));
            }
        }
        // Sources from Windows separate folders with backslashes.
        let relative = name.replace('\\', "/");
        let paths: Vec<_> = self.folders(quoted).map(|folder| (true, folder.join(&relative))).collect();
        for key in paths {
            if let Some(header) = self.headers.read.get(&key) {
                return Ok(Some(header.clone()));
            }
            match read(&key.1) {
                Ok(bytes) => {
                    let (name, path) = (key.1.to_string_lossy().into(), Some(key.1.as_path().into()));
                    let header = Header { name, path, text: Arc::new(Text::new(&bytes)) };
                    self.headers.read.insert(key, header.clone());
                    return Ok(Some(header));
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(format!("cannot read '{}': {error}", key.1.display())),
            }
        }
        Ok(None)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(ErrorKind::NotFound.into());
    } else if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    } else if metadata.len() > Sources::LIMIT as u64 {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    std::fs::File::open(path)?.take(Sources::LIMIT as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn shown(folder: &Path) -> std::path::Display<'_> {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.display()
}

/// What is the same for every name of a file.
fn identity(name: &str, path: &Option<Arc<Path>>) -> PathBuf {
    path.as_ref().and_then(|path| path.canonicalize().ok()).unwrap_or_else(|| name.into())
}

/// Resolves `.` and `..` without looking at the disk.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            _ => result.push(component),
        }
    }
    result
}
