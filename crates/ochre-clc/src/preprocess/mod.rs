//! The preprocessor: from files to one list of tokens, with the pragmas that stand between them.

mod condition;
mod directive;
mod expand;
mod heap;
mod include;
mod macros;
mod pragma;
mod predefined;
mod print;

use std::path::Path;
use std::sync::Arc;

use crate::diagnostics::Diagnostics;
use crate::environment::Dialect;
use crate::lexer::{Class, Lexer, Token, first_char, look_alike};
use crate::source::{Loc, Sources, Text};
use crate::symbol::{Names, sym};
use crate::{Environment, Options};

pub use predefined::macro_names;
pub use print::print;

/// How many tokens a unit may have after preprocessing.
const OUTPUT_LIMIT: usize = 1 << 24;

/// A pragma for the parser.
#[derive(Clone)]
pub struct Pragma {
    /// The index of the token that follows it.
    pub before: usize,
    /// Its tokens, and then an `End`.
    pub tokens: Vec<Token>,
}

/// A preprocessed unit.
#[derive(Clone)]
pub struct Tokens {
    /// The last is an `End`. Keywords have their one spelling.
    pub tokens: Vec<Token>,
    pub pragmas: Vec<Pragma>,
    /// Some pragma enables `cl_khr_fp16`.
    pub enables_half: bool,
    pub names: Names,
    pub sources: Sources,
    pub diagnostics: Diagnostics,
}

struct OpenFile {
    lexer: Lexer,
    /// Set for a file that is on disk.
    path: Option<Arc<Path>>,
    name: Arc<str>,
    /// How many conditions were open when the file began.
    outer_conditions: usize,
}

struct Preprocessor<'a> {
    options: &'a Options,
    environment: &'a Environment<'a>,
    dialect: Dialect,
    names: Names,
    sources: Sources,
    diagnostics: Diagnostics,
    output: Vec<Token>,
    pragmas: Vec<Pragma>,
    enables_half: bool,
    /// The file being read, and those that include it.
    file: OpenFile,
    includers: Vec<OpenFile>,
    headers: include::Headers,
    conditions: Vec<directive::Condition>,
    macros: macros::Macros,
    /// Tokens that come before the rest of the file, last first.
    pending: Vec<Token>,
    /// Emptied lists, kept for their memory.
    spare_lists: Vec<Vec<Token>>,
    /// How many more tokens macros may produce.
    budget: usize,
    depth: u32,
    heap: heap::Estimate,
}

/// Preprocesses a unit. `path` is for a source that is a file.
pub fn run(
    source: &[u8],
    path: Option<&Path>,
    options: &Options,
    environment: &Environment,
    dialect: Dialect,
) -> Tokens {
    let mut diagnostics = Diagnostics::new(options);
    for option in &options.ignored {
        diagnostics.note(format!("the option '{option}' is for another compiler, and has no effect"));
    }
    let too_large = source.len() > Sources::LIMIT;
    if too_large {
        diagnostics.fatal(Loc::NONE, format!("the source is larger than {} bytes", Sources::LIMIT));
    }
    if matches!(source, [0xff, 0xfe, _] | [0xfe, 0xff]) {
        diagnostics
            .fatal(Loc::NONE, "the source is UTF-16, and was cut off at its first zero byte")
            .note("save it as UTF-8, or pass its length to clCreateProgramWithSource");
    }
    let mut sources = Sources::default();
    let name: Arc<str> = path.map_or("<source>".into(), |path| path.to_string_lossy().into());
    let main = sources.add(name.clone(), Arc::new(Text::new(if too_large { b"" } else { source })), Loc::NONE);
    let lexer = Lexer::new(main.text.clone(), main.start);
    let mut preprocessor = Preprocessor {
        options,
        environment,
        dialect,
        names: Names::new(),
        sources,
        diagnostics,
        output: Vec::with_capacity((source.len() / 3).min(1 << 20)),
        pragmas: Vec::new(),
        enables_half: false,
        file: OpenFile { lexer, path: path.map(Arc::from), name, outer_conditions: 0 },
        includers: Vec::new(),
        headers: include::Headers::default(),
        conditions: Vec::new(),
        macros: macros::Macros::default(),
        pending: Vec::new(),
        spare_lists: Vec::new(),
        budget: expand::TOKEN_LIMIT,
        depth: 0,
        heap: heap::Estimate::new(environment.need_heap),
    };
    preprocessor.check_standard();
    preprocessor.define_options();
    preprocessor.read_all();
    let Preprocessor { output, pragmas, enables_half, names, sources, diagnostics, .. } = preprocessor;
    Tokens { tokens: output, pragmas, enables_half, names, sources, diagnostics }
}

impl Preprocessor<'_> {
    fn check_standard(&mut self) {
        let (asked, offered) = (self.dialect.version, self.environment.version);
        if asked > offered {
            let [asked, offered] = [asked, offered].map(|version| format!("{}.{}", version / 100, version / 10 % 10));
            let message = format!("-cl-std=CL{asked} asks for more than this device's OpenCL C {offered}");
            self.diagnostics.fatal(Loc::NONE, message);
        }
    }

    fn read_all(&mut self) {
        let mut bytes = 0;
        for count in 0.. {
            let token = self.next_expanded();
            bytes += self.names.bytes(token.symbol).len();
            self.heap.add_output(token, self.names.bytes(token.symbol).len());
            if count > OUTPUT_LIMIT || bytes > Sources::LIMIT {
                let size = format!("more than {OUTPUT_LIMIT} tokens or {} bytes after preprocessing", Sources::LIMIT);
                self.diagnostics.fatal(token.loc, format!("the source has {size}"));
                return self.output.push(Token::end(Loc::NONE));
            }
            match token.class {
                Class::End => return self.output.push(token),
                Class::Stray => self.stray(token),
                // The parser skips some tokens unread, and `print` could put this one first on a line.
                Class::Punctuator if token.symbol == sym::HASH => self.stray(token),
                Class::Identifier if token.symbol == sym::PRAGMA_OPERATOR => self.pragma_operator(token),
                _ => self.output.push(Token { symbol: token.symbol.canonical(), ..token }),
            }
        }
    }

    /// The next token before macros are expanded, with directives obeyed.
    fn next_raw(&mut self) -> Token {
        while let Some(mut token) = self.pending.pop() {
            match token.class {
                Class::MacroEnd => self.macros.set_active(token.symbol, false),
                Class::Identifier => {
                    token.inert |= self.macros.is_active(token.symbol);
                    return token;
                }
                _ => return token,
            }
        }
        while !self.diagnostics.stopped() {
            let token = self.file.lexer.next(&mut self.names);
            if token.symbol == sym::HASH && token.starts_line {
                self.directive();
            } else if token.class != Class::End || !self.close_file() {
                return token;
            }
        }
        Token::end(Loc::NONE)
    }

    /// Reports a character that is no part of the language.
    fn stray(&mut self, token: Token) {
        let bytes = self.names.bytes(token.symbol);
        let diagnostics = &mut self.diagnostics;
        match first_char(bytes) {
            Some('/') => diagnostics.fatal(token.loc, "this comment is never closed"),
            Some('"') => diagnostics.fatal(token.loc, "this string is not closed on its line"),
            Some('\'') => diagnostics.fatal(token.loc, "this character literal is not closed on its line"),
            Some('\\') => diagnostics
                .error(token.loc, "stray '\\' in the source")
                .label("a backslash joins lines only as the last character of one"),
            Some('#') => diagnostics
                .error(token.loc, "stray '#' in the source")
                .label("a directive has to start its line, and no macro can make one"),
            Some(c) => {
                let message =
                    format!("the character '{}' (U+{:04X}) is not part of OpenCL C", c.escape_debug(), c as u32);
                let diagnostic = diagnostics.error(token.loc, message);
                match look_alike(c) {
                    Some(meant) => diagnostic.label(format!("write the ASCII character {meant}")),
                    None => diagnostic,
                }
            }
            None => diagnostics.error(token.loc, format!("the byte 0x{:02X} is not part of OpenCL C", bytes[0])).note(
                "other encodings than UTF-8 are read only in comments and strings; is this full-width punctuation?",
            ),
        };
    }
}
