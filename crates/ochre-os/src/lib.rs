//! Internal to Ochre: all that the driver asks of Linux and of the C library.
//!
//! Ochre lives in someone else's process. Its threads take none of the program's signals and nothing that one of the
//! program's threads has set for itself, its state survives a `fork`, and it uses no memory that it only reserves.

mod clock;
mod environment;
mod exit;
mod files;
mod foreign;
mod fork;
mod library;
pub mod machine;
mod machine_lock;
mod pages;
pub mod processors;
mod python;
mod rank;
pub mod signals;
mod stack;
mod sync;
mod thread;

pub use clock::{now, thread_time};
pub use environment::{log, switch_is_on};
pub use exit::{at_exit, exit_again, exit_at_once};
pub use files::{open_private, print, say, user_id};
pub use foreign::{ignore_exit_handlers, library_file, may_open, own_library_as_program};
pub use fork::{ForkSafe, ForkSafeGuard, PerProcess, fork_count, hold_off_fork};
pub use library::{build_id, program_return_address};
pub use machine_lock::MachineLock;
pub use pages::{HUGE_PAGE, Mapping, free_address_space, map_code_from_file, page_size};
pub use python::python_line;
pub use rank::LocalRank;
pub use stack::stack_room;
pub use sync::{lock, sleep_on, wake};
pub use thread::{in_parallel, on_large_stack, spawn, spawn_small, without_signals};

/// Call it when the program first asks for the platform.
pub fn start() {
    fork::watch_forks();
    processors::remember();
}
