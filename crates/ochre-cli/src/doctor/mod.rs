//! `ochre doctor`: says why a program does not see Ochre or the GPU, and what to do.

mod devices;
mod loader;
mod probe;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::driver::Driver;
use crate::sycl::{ALL_OF_OPENCL, ALLOW_LIST};

#[derive(clap::Args)]
pub struct Arguments {
    /// Lists what a loader finds, in the process that the doctor starts for it
    #[arg(long, hide = true, value_name = "LOADER")]
    probe: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Fine,
    Note,
    Problem,
}

struct Finding {
    verdict: Verdict,
    fact: String,
    advice: String,
}

impl Finding {
    fn fine(fact: impl Into<String>) -> Finding {
        Finding { verdict: Verdict::Fine, fact: fact.into(), advice: String::new() }
    }

    fn note(fact: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding { verdict: Verdict::Note, fact: fact.into(), advice: advice.into() }
    }

    fn problem(fact: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding { verdict: Verdict::Problem, fact: fact.into(), advice: advice.into() }
    }

    fn text(&self) -> String {
        let label = match self.verdict {
            Verdict::Fine => "ok",
            Verdict::Note => "note",
            Verdict::Problem => "PROBLEM",
        };
        let advice: String = self.advice.lines().map(|line| format!("{:9}{line}\n", "")).collect();
        format!("{label:9}{}\n{advice}", self.fact)
    }
}

pub fn doctor(arguments: &Arguments) -> Result<ExitCode, String> {
    if let Some(loader) = &arguments.probe {
        return probe::answer(loader).map(|()| ExitCode::SUCCESS);
    }
    let findings = Driver::load().and_then(|driver| examine(&driver)).unwrap_or_else(|cause| {
        vec![Finding::problem(cause, "Install Ochre again: the command and the driver belong together.")]
    });
    let problems = findings.iter().filter(|finding| finding.verdict == Verdict::Problem).count();
    let summary = match problems {
        0 => "No problem found.".into(),
        1 => "1 problem found.".into(),
        _ => format!("{problems} problems found."),
    };
    crate::print(format!("{}\n{summary}\n", findings.iter().map(Finding::text).collect::<String>()).as_bytes())?;
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(driver: &Driver) -> Result<Vec<Finding>, String> {
    let version = driver.platform()?.text(opencl_sys::CL_PLATFORM_VERSION)?;
    let mut findings = vec![Finding::fine(format!("the driver is {} ({version})", driver.path().display()))];
    findings.extend(loader::examine(driver.path()));
    findings.extend(devices::examine(driver)?);
    findings.extend(trial::examine(driver)?);
    findings.push(examine_sycl());
    Ok(findings)
}

fn examine_sycl() -> Finding {
    let advice = format!("Start them with `ochre run`, or export {ALLOW_LIST}={ALL_OF_OPENCL}");
    match std::env::var(ALLOW_LIST).unwrap_or_default().as_str() {
        "" => Finding::note("SYCL programs, such as dpnp, see only Intel's devices", advice),
        list if list.split('|').any(|entry| entry == ALL_OF_OPENCL) => Finding::fine("SYCL programs may use Ochre"),
        list => Finding::note(
            format!("{ALLOW_LIST}={list:?} may hide Ochre from SYCL programs"),
            format!("Add |{ALL_OF_OPENCL} to it."),
        ),
    }
}
