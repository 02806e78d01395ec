//! The kinds of fault, and their names in `OCHRE_CHECK` and in reports.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Bounds,
    Alignment,
    ReadOnly,
    Races,
    Barriers,
    Uninitialized,
    Division,
    Api,
    Handles,
    Mapped,
    Order,
    Leaks,
}

const NAMES: [(Kind, &str); 12] = [
    (Kind::Bounds, "bounds"),
    (Kind::Alignment, "alignment"),
    (Kind::ReadOnly, "readonly"),
    (Kind::Races, "races"),
    (Kind::Barriers, "barriers"),
    (Kind::Uninitialized, "uninitialized"),
    (Kind::Division, "division"),
    (Kind::Api, "api"),
    (Kind::Handles, "handles"),
    (Kind::Mapped, "mapped"),
    (Kind::Order, "order"),
    (Kind::Leaks, "leaks"),
];

impl Kind {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(pub u16);

impl Kinds {
    pub const ALL: Kinds = Kinds((1 << NAMES.len()) - 1);

    /// Reads a list with commas between its names. `all` and `1` stand for every kind, and `0` for none. A name with
    /// a `-` before it is taken away, from all kinds if it comes first.
    pub fn parse(text: &str) -> Result<Kinds, String> {
        let mut bits = 0;
        for (at, word) in text.split(',').map(str::trim).filter(|word| !word.is_empty()).enumerate() {
            let named = match word.trim_start_matches('-').to_ascii_lowercase().as_str() {
                "all" | "1" => Kinds::ALL.0,
                "0" => 0,
                "uninitialised" => 1 << Kind::Uninitialized as u16,
                name => 1 << NAMES.iter().position(|entry| entry.1 == name).ok_or_else(|| unknown(word))?,
            };
            bits = match word.starts_with('-') {
                true => (if at == 0 { Kinds::ALL.0 } else { bits }) & !named,
                false => bits | named,
            };
        }
        // Records are kept for each byte of an object, so accesses have to stay inside it.
        let has_records = Kinds(bits).has_any(&[Kind::Races, Kind::Uninitialized, Kind::Order]);
        Ok(Kinds(bits | u16::from(has_records) << Kind::Bounds as u16))
    }

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind as u16 & 1 != 0
    }

    pub fn has_any(self, kinds: &[Kind]) -> bool {
        kinds.iter().any(|&kind| self.has(kind))
    }

    /// Whether kernels have to call the host, which only those on the CPU can.
    pub fn needs_cpu(self) -> bool {
        self.has_any(&[Kind::Races, Kind::Barriers, Kind::Uninitialized, Kind::Order])
    }

    pub fn changes_kernels(self) -> bool {
        self.needs_cpu() || self.has_any(&[Kind::Bounds, Kind::Alignment, Kind::ReadOnly, Kind::Division])
    }

    /// Whether kernels tell the host of their accesses.
    pub fn watches(self) -> bool {
        self.has_any(&[Kind::Races, Kind::Order])
    }
}

fn unknown(word: &str) -> String {
    format!("{word:?} is no kind of check; the kinds are all, {}", NAMES.map(|entry| entry.1).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_the_json_form() {
        for (kind, name) in NAMES {
            assert_eq!((kind.name(), serde_json::to_value(kind).unwrap().as_str()), (name, Some(name)));
        }
    }

    #[test]
    fn lists_add_and_take_away() {
        assert_eq!(Kinds::parse("races"), Kinds::parse("bounds, Races"));
        assert_eq!(Kinds::parse("-leaks"), Kinds::parse("all,-leaks"));
        assert!(Kinds::parse("-leaks").is_ok_and(|kinds| kinds.has(Kind::Api) && !kinds.has(Kind::Leaks)));
        assert_eq!(Kinds::parse("0"), Ok(Kinds::default()));
        assert!(Kinds::parse("bound").unwrap_err().contains("\"bound\""));
    }
}
