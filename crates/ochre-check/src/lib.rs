//! Internal to Ochre: finds faults in kernels and in the order of commands, and reports them.
//!
//! [`instrument`] rewrites one kernel before it is optimised. Each run of the result has a [`Launch`], which keeps the
//! records and turns what the kernel finds into [`Report`]s. A process's [`Ledger`] prints and counts them.

#[forbid(unsafe_code)]
mod instrument;
mod kinds;
mod launch;
mod ledger;
pub mod order;
mod pages;
mod protocol;
mod report;

pub use instrument::{Instrumented, instrument};
pub use kinds::{CheckKind, CheckKinds};
pub use launch::{Bound, Buffer, Launch, Listener, Picture};
pub use ledger::{Coverage, Ledger, read_journals, summary};
pub use pages::Pages;
pub use protocol::FAULT_TABLE_WORDS;
pub use report::{Report, ReportedLine, Severity, printable};

/// The variable that lists the kinds to check.
pub const VARIABLE: &str = "OCHRE_CHECK";
/// The variable by which `ochre check` names the folder for each process's journal.
pub const JOURNAL_VARIABLE: &str = "OCHRE_CHECK_JOURNAL";
/// The variable that ends a process at its first fault.
pub const STOP_VARIABLE: &str = "OCHRE_CHECK_STOP";
