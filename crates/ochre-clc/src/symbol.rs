//! Interned spellings. Punctuators and keywords have fixed numbers, so that they can be matched on.

use std::borrow::Cow;
use std::hash::Hasher;
use std::sync::LazyLock;

use rustc_hash::FxHasher;

/// The spelling of a token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_keyword(self) -> bool {
        (sym::IF.0..sym::DEFINED.0).contains(&self.0)
    }

    /// The keyword that this one is another spelling of, or else itself.
    pub fn canonical(self) -> Symbol {
        self.0.checked_sub(FIXED.len() as u32).and_then(|at| SYNONYMS.get(at as usize)).map_or(self, |entry| entry.1)
    }
}

macro_rules! fixed {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Fixed { $($name,)* }

        const FIXED: &[&str] = &[$($text,)*];

        /// The symbols that every table starts with.
        pub mod sym {
            $(pub const $name: super::Symbol = super::Symbol(super::Fixed::$name as u32);)*
        }
    };
}

fixed! {
    EMPTY ""
    L_PAREN "(" R_PAREN ")" L_BRACKET "[" R_BRACKET "]" L_BRACE "{" R_BRACE "}"
    DOT "." ARROW "->" COMMA "," SEMICOLON ";" COLON ":" QUESTION "?" ELLIPSIS "..." HASH "#" HASH_HASH "##"
    PLUS "+" MINUS "-" STAR "*" SLASH "/" PERCENT "%" AMP "&" PIPE "|" CARET "^" TILDE "~" BANG "!"
    SHL "<<" SHR ">>" LT "<" GT ">" LE "<=" GE ">=" EQ "==" NE "!=" AMP_AMP "&&" PIPE_PIPE "||"
    PLUS_PLUS "++" MINUS_MINUS "--" ASSIGN "="
    PLUS_ASSIGN "+=" MINUS_ASSIGN "-=" STAR_ASSIGN "*=" SLASH_ASSIGN "/=" PERCENT_ASSIGN "%="
    AMP_ASSIGN "&=" PIPE_ASSIGN "|=" CARET_ASSIGN "^=" SHL_ASSIGN "<<=" SHR_ASSIGN ">>="

    // Keywords run from `if` up to, but without, `defined`.
    IF "if" ELSE "else" FOR "for" WHILE "while" DO "do" SWITCH "switch" CASE "case" DEFAULT "default"
    BREAK "break" CONTINUE "continue" GOTO "goto" RETURN "return" SIZEOF "sizeof" TRUE "true" FALSE "false"
    VOID "void" BOOL "bool" CHAR "char" SHORT "short" INT "int" LONG "long" HALF "half" FLOAT "float" DOUBLE "double"
    SIGNED "signed" UNSIGNED "unsigned" STRUCT "struct" UNION "union" ENUM "enum"
    TYPEDEF "typedef" EXTERN "extern" STATIC "static" AUTO "auto" REGISTER "register" INLINE "inline" KERNEL "kernel"
    CONST "const" VOLATILE "volatile" RESTRICT "restrict"
    GLOBAL "global" LOCAL "local" CONSTANT "constant" PRIVATE "private" GENERIC "__generic"
    READ_ONLY "read_only" WRITE_ONLY "write_only" READ_WRITE "read_write"
    ATTRIBUTE "__attribute__" TYPEOF "__typeof__" AUTO_TYPE "__auto_type" ASM "__asm__" EXTENSION "__extension__"
    ALIGNOF "_Alignof" ALIGNAS "_Alignas" STATIC_ASSERT "_Static_assert" GENERIC_SELECTION "_Generic"
    NORETURN "_Noreturn" VEC_STEP "vec_step" FUNC "__func__"
    OFFSETOF "__builtin_offsetof" TYPES_COMPATIBLE "__builtin_types_compatible_p" CHOOSE_EXPR "__builtin_choose_expr"
    ASTYPE "__builtin_astype" CONVERTVECTOR "__builtin_convertvector"

    DEFINED "defined" VA_ARGS "__VA_ARGS__" VA_OPT "__VA_OPT__" PRAGMA_OPERATOR "_Pragma"
    PLAIN_TYPEOF "typeof" PLAIN_ASM "asm" PLAIN_GENERIC "generic" PLAIN_PIPE "pipe" ZERO "0" ONE "1"
}

const SYNONYMS: &[(&str, Symbol)] = &[
    ("__kernel", sym::KERNEL),
    ("__global", sym::GLOBAL),
    ("__local", sym::LOCAL),
    ("__constant", sym::CONSTANT),
    ("__private", sym::PRIVATE),
    ("__read_only", sym::READ_ONLY),
    ("__write_only", sym::WRITE_ONLY),
    ("__read_write", sym::READ_WRITE),
    ("__inline", sym::INLINE),
    ("__inline__", sym::INLINE),
    ("__const", sym::CONST),
    ("__const__", sym::CONST),
    ("__volatile", sym::VOLATILE),
    ("__volatile__", sym::VOLATILE),
    ("__restrict", sym::RESTRICT),
    ("__restrict__", sym::RESTRICT),
    ("__signed", sym::SIGNED),
    ("__signed__", sym::SIGNED),
    ("__attribute", sym::ATTRIBUTE),
    ("__typeof", sym::TYPEOF),
    ("__asm", sym::ASM),
    ("__alignof", sym::ALIGNOF),
    ("__alignof__", sym::ALIGNOF),
    ("_Bool", sym::BOOL),
    ("_Float16", sym::HALF),
    ("__FUNCTION__", sym::FUNC),
    ("__PRETTY_FUNCTION__", sym::FUNC),
];

/// All the spellings of one compilation. They are bytes, since a string literal need not be UTF-8.
#[derive(Clone)]
pub struct Names {
    bytes: Vec<u8>,
    /// Symbol `n` is spelled from `bounds[n]` up to `bounds[n + 1]`.
    bounds: Vec<usize>,
    /// Open addressing, at most half full. A used entry has a hash and a symbol's number plus one.
    table: Vec<(u32, u32)>,
}

impl Names {
    pub fn new() -> Names {
        static SEED: LazyLock<Names> = LazyLock::new(|| {
            let mut names = Names { bytes: Vec::new(), bounds: vec![0], table: vec![(0, 0); 1024] };
            for text in FIXED.iter().chain(SYNONYMS.iter().map(|(text, _)| text)) {
                names.intern(text.as_bytes());
            }
            names
        });
        SEED.clone()
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn all(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.len() as u32).map(Symbol)
    }

    pub fn intern(&mut self, text: &[u8]) -> Symbol {
        let mut hasher = FxHasher::default();
        hasher.write(text);
        let hash = hasher.finish() as u32;
        let mask = self.table.len() - 1;
        let mut at = hash as usize & mask;
        while let (found, number @ 1..) = self.table[at] {
            if found == hash && self.bytes(Symbol(number - 1)) == text {
                return Symbol(number - 1);
            }
            at = (at + 1) & mask;
        }
        let symbol = Symbol(self.len() as u32);
        self.bytes.extend_from_slice(text);
        self.bounds.push(self.bytes.len());
        self.table[at] = (hash, symbol.0 + 1);
        if self.len() * 2 > self.table.len() {
            self.grow();
        }
        symbol
    }

    fn grow(&mut self) {
        let mut table = vec![(0, 0); self.table.len() * 4];
        let mask = table.len() - 1;
        for &(hash, number) in self.table.iter().filter(|entry| entry.1 != 0) {
            let mut at = hash as usize & mask;
            while table[at].1 != 0 {
                at = (at + 1) & mask;
            }
            table[at] = (hash, number);
        }
        self.table = table;
    }

    pub fn bytes(&self, symbol: Symbol) -> &[u8] {
        &self.bytes[self.bounds[symbol.index()]..self.bounds[symbol.index() + 1]]
    }

    pub fn text(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(symbol))
    }
}
