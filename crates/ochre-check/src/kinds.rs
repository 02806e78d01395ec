//! The kinds of fault, and their names in `OCHRE_CHECK` and in reports.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    #[default]
    Bounds,
    Alignment,
    ReadOnly,
    WriteOnly,
    Races,
    Barriers,
    Uninitialized,
    Division,
    Api,
    Handles,
    Mapped,
    Order,
    Leaks,
    Nan,
}

const NAMES: [(CheckKind, &str); 14] = [
    (CheckKind::Bounds, "bounds"),
    (CheckKind::Alignment, "alignment"),
    (CheckKind::ReadOnly, "readonly"),
    (CheckKind::WriteOnly, "writeonly"),
    (CheckKind::Races, "races"),
    (CheckKind::Barriers, "barriers"),
    (CheckKind::Uninitialized, "uninitialized"),
    (CheckKind::Division, "division"),
    (CheckKind::Api, "api"),
    (CheckKind::Handles, "handles"),
    (CheckKind::Mapped, "mapped"),
    (CheckKind::Order, "order"),
    (CheckKind::Leaks, "leaks"),
    (CheckKind::Nan, "nan"),
];

impl CheckKind {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CheckKinds(pub u16);

impl CheckKinds {
    /// Right programs make NaNs too, so that kind has to be named.
    pub const ALL: CheckKinds = CheckKinds(((1 << NAMES.len()) - 1) & !(1 << CheckKind::Nan as u16));

    /// Reads a list with commas between its names. `all` and `1` stand for [`CheckKinds::ALL`], and `0` for none. A name with
    /// a `-` before it is taken away, from all kinds if it comes first.
    pub fn parse(text: &str) -> Result<CheckKinds, String> {
        let mut bits = 0;
        for (at, word) in text.split(',').map(str::trim).filter(|word| !word.is_empty()).enumerate() {
            let named = match word.trim_start_matches('-').to_ascii_lowercase().as_str() {
                "all" | "1" => CheckKinds::ALL.0,
                "0" => 0,
                "uninitialised" => 1 << CheckKind::Uninitialized as u16,
                name => 1 << NAMES.iter().position(|entry| entry.1 == name).ok_or_else(|| unknown(word))?,
            };
            bits = match word.starts_with('-') {
                true => (if at == 0 { CheckKinds::ALL.0 } else { bits }) & !named,
                false => bits | named,
            };
        }
        // Records are kept for each byte of an object, so accesses have to stay inside it.
        let has_records = CheckKinds(bits).has_any(&[CheckKind::Races, CheckKind::Uninitialized, CheckKind::Order]);
        Ok(CheckKinds(bits | u16::from(has_records) << CheckKind::Bounds as u16))
    }

    #[inline]
    pub fn has(self, kind: CheckKind) -> bool {
        self.0 >> kind as u16 & 1 != 0
    }

    pub fn has_any(self, kinds: &[CheckKind]) -> bool {
        kinds.iter().any(|&kind| self.has(kind))
    }

    /// Whether kernels have to call the host, which only those on the CPU can.
    pub fn needs_cpu(self) -> bool {
        self.has_any(&[CheckKind::Races, CheckKind::Barriers, CheckKind::Uninitialized, CheckKind::Order])
    }

    pub fn changes_kernels(self) -> bool {
        use CheckKind::{Alignment, Bounds, Division, Nan, ReadOnly, WriteOnly};
        self.needs_cpu() || self.has_any(&[Bounds, Alignment, ReadOnly, WriteOnly, Division, Nan])
    }

    /// The names of the kinds of fault that `all` has, and these have not.
    pub fn left_out(self) -> Vec<&'static str> {
        let is_left_out = |kind| CheckKinds::ALL.has(kind) && !self.has(kind) && kind != CheckKind::Leaks;
        NAMES.into_iter().filter(|&(kind, _)| is_left_out(kind)).map(|(_, name)| name).collect()
    }

    /// Whether kernels tell the host of their accesses.
    pub fn watches(self) -> bool {
        self.has_any(&[CheckKind::Races, CheckKind::Order])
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
        assert_eq!(CheckKinds::parse("races"), CheckKinds::parse("bounds, Races"));
        assert_eq!(CheckKinds::parse("-leaks"), CheckKinds::parse("all,-leaks"));
        assert!(
            CheckKinds::parse("-leaks").is_ok_and(|kinds| kinds.has(CheckKind::Api) && !kinds.has(CheckKind::Leaks))
        );
        assert_eq!(CheckKinds::parse("0"), Ok(CheckKinds::default()));
        assert!(CheckKinds::parse("bound").unwrap_err().contains("\"bound\""));
    }
}
