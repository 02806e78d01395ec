//! Says what the vectorizer made of a kernel's source lines.
//!
//! The passes leave [`remark`]s where they decide, which cost a test of a flag unless somebody is collecting.

mod access;
pub mod remark;
mod words;

use ochre_ir::{Module, Position};
use ochre_profile::Note;

use self::remark::{Form, OneLane, Remark};
use crate::{Config, Schedule};

/// Vectorizes the one kernel of a specialised module, and tells how that went.
pub fn explain(module: &Module, config: Config) -> Vec<Note> {
    let mut remarks = remarks_on(module, config);
    if config.schedule.lanes == Some(1) && module.debugging.is_empty() {
        remarks.extend(obstacles_to_vectors(module, config));
    }
    words::write(module, &remarks)
}

fn remarks_on(module: &Module, config: Config) -> Vec<(Position, Remark)> {
    remark::collect(|| drop(crate::vectorize(module.clone(), config)))
}

/// Single work-items win a race where vectors have to go lane by lane. The advice on that holds whichever has won.
fn obstacles_to_vectors(module: &Module, config: Config) -> Vec<(Position, Remark)> {
    let remarks = remarks_on(module, Config { schedule: &Schedule::default(), ..config });
    let has_lanes = !remarks.iter().any(|(_, remark)| matches!(remark, Remark::OneLane(_)));
    let obstacles = remarks.into_iter().filter_map(|(position, remark)| match remark {
        Remark::Access(access, Form::Scattered | Form::Rows) if has_lanes => {
            Some((position, Remark::Access(access, Form::Obstacle)))
        }
        Remark::Access(_, Form::Observed(_)) => Some((position, remark)),
        _ => None,
    });
    let obstacles = Vec::from_iter(obstacles);
    let reason = (!obstacles.is_empty()).then_some((Position::NONE, Remark::OneLane(OneLane::Gathers)));
    reason.into_iter().chain(obstacles).collect()
}
