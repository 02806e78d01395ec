//! Reads the mangled names under which llvm-spirv imports the built-in functions that it has no instruction for.

/// A parameter's type, as the library's symbols spell it.
#[derive(Clone)]
pub struct Spelling {
    /// Of a vector, that of one component.
    pub scalar: String,
    pub width: usize,
}

impl Spelling {
    pub fn whole(&self) -> String {
        if self.width == 1 { self.scalar.clone() } else { format!("{}{}", self.scalar, self.width) }
    }

    fn plain(name: impl Into<String>) -> Spelling {
        Spelling { scalar: name.into(), width: 1 }
    }
}

/// No built-in's name comes near this, and it bounds the recursion.
const LENGTH_LIMIT: usize = 200;

#[rustfmt::skip]
const PLAIN_TYPES: &[(&str, &str)] = &[
    ("v", "void"), ("b", "bool"), ("c", "char"), ("a", "char"), ("h", "uchar"), ("s", "short"), ("t", "ushort"),
    ("i", "int"), ("j", "uint"), ("l", "long"), ("m", "ulong"), ("Dh", "half"), ("f", "float"), ("d", "double"),
    ("9ocl_event", "event_t"),
];

/// The library leaves the generic space unsaid.
const QUALIFIERS: &[(&str, &str)] = &[
    ("U3AS1", "global_"),
    ("U3AS2", "constant_"),
    ("U3AS3", "local_"),
    ("U3AS4", ""),
    ("V", "volatile_"),
    ("K", "const_"),
];

/// The name and the parameters of a function of OpenCL C, from the Itanium mangling that clang gives it.
pub fn parse(symbol: &str) -> Option<(&str, Vec<Spelling>)> {
    let rest = symbol.strip_prefix("_Z").filter(|rest| rest.len() <= LENGTH_LIMIT)?;
    let mut reader = Reader { rest, seen: Vec::new() };
    let length = reader.number()?;
    let (name, mut params) = (reader.rest.get(..length)?, Vec::new());
    reader.rest = &reader.rest[length..];
    while !["", "v"].contains(&reader.rest) {
        params.push(reader.ty()?);
    }
    Some((name, params))
}

struct Reader<'a> {
    rest: &'a str,
    /// The types that `S_`, `S0_` and so on stand for.
    seen: Vec<Spelling>,
}

impl Reader<'_> {
    fn eat(&mut self, code: &str) -> bool {
        self.rest.strip_prefix(code).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|next: char| !next.is_ascii_digit())?);
        self.rest = rest;
        digits.parse().ok()
    }

    fn ty(&mut self) -> Option<Spelling> {
        if let Some((_, name)) = PLAIN_TYPES.iter().find(|(code, _)| self.eat(code)) {
            return Some(Spelling::plain(*name));
        } else if self.eat("S") {
            let index = self.number().map_or(0, |number| number.saturating_add(1));
            return self.eat("_").then(|| self.seen.get(index).cloned())?;
        }
        let spelling = if self.eat("Dv") {
            let width = self.number().filter(|_| self.eat("_"))?;
            Spelling { width, ..self.ty()? }
        } else if self.eat("P") {
            Spelling::plain(self.ty()?.whole() + "_p")
        } else {
            let before = self.rest.len();
            let qualifiers: String = QUALIFIERS.iter().filter(|(code, _)| self.eat(code)).map(|it| it.1).collect();
            (self.rest.len() < before).then_some(())?;
            Spelling::plain(qualifiers + &self.ty()?.whole())
        };
        self.seen.push(spelling.clone());
        Some(spelling)
    }
}
