//! Whether the loaders list Ochre, and if not, why.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::probe::{self, Outcome, Platform};
use super::{Finding, Verdict};
use crate::vendors::{self, FILE, SYSTEM, quoted, variable};

const GET_A_LOADER: &str = "Programs reach every driver through it. Install it with one of these:
  sudo apt-get install ocl-icd-libopencl1
  sudo dnf install ocl-icd
  conda install -c conda-forge ocl-icd";

pub fn examine(driver: &Path) -> Vec<Finding> {
    let mut findings = judge(probe::ask(Path::new("libOpenCL.so.1"), &[]), "the loader", driver);
    if let Some((package, loader)) = pyopencl_beside(driver) {
        let own = judge(probe::ask(&loader, &[("PYOPENCL_HOME", &package)]), "PyOpenCL's loader", driver);
        if own.iter().all(|finding| finding.verdict != Verdict::Problem) {
            for finding in findings.iter_mut().filter(|finding| finding.verdict == Verdict::Problem) {
                finding.verdict = Verdict::Note;
                finding.fact.insert_str(0, "for programs other than PyOpenCL's, ");
            }
        }
        findings.splice(..0, own);
    }
    findings
}

/// PyOpenCL's package and the loader in it, if Ochre's wheel is installed beside it.
fn pyopencl_beside(driver: &Path) -> Option<(PathBuf, PathBuf)> {
    let package = driver.parent()?.with_file_name("pyopencl");
    let mut files = std::fs::read_dir(package.join(".libs")).ok()?.flatten();
    let loader = files.find(|file| file.file_name().as_encoded_bytes().starts_with(b"libOpenCL"))?;
    Some((package, loader.path()))
}

fn judge(outcome: Outcome, subject: &str, driver: &Path) -> Vec<Finding> {
    match outcome {
        Outcome::NoLoader(cause) => vec![Finding::problem(format!("there is no ICD loader: {cause}"), GET_A_LOADER)],
        Outcome::Failed(loader, fate) => {
            let fact = format!("a program that asks {subject} ({}) for platforms {fate}", loader.display());
            let advice = format!(
                "One of the drivers in {} is broken. Remove its .icd file, or start programs with `ochre run`.",
                Source::of(&loader).path.display()
            );
            vec![Finding::problem(fact, advice)]
        }
        Outcome::Listed(loader, platforms) => {
            let names: Vec<_> = platforms.iter().map(|platform| platform.name.as_str()).collect();
            let names = if names.is_empty() { "no platform".into() } else { names.join(", ") };
            let fact = format!("{subject} ({}) lists {names}", loader.display());
            let copies: Vec<_> = platforms.iter().filter(|platform| platform.name == "Ochre").collect();
            if copies.is_empty() {
                let (cause, advice) = Source::of(&loader).why_not(driver);
                return vec![Finding::problem(cause, format!("So {fact}.\n{advice}"))];
            }
            let mut findings = vec![Finding::fine(fact)];
            findings.extend(copies.iter().filter(|copy| copy.library != driver).map(|copy| another_copy(copy)));
            if platforms[0].name != "Ochre" {
                let fact = format!("a program that takes the first platform gets {}", platforms[0].name);
                findings.push(Finding::note(fact, "`ochre run PROGRAM` shows it Ochre alone."));
            }
            findings
        }
    }
}

fn another_copy(copy: &Platform) -> Finding {
    let fact = format!("programs get another copy of Ochre, {}", copy.library.display());
    Finding::note(fact, "`ochre install` registers this one in its place, and `ochre run PROGRAM` uses this one.")
}

/// Where a loader looks for drivers.
struct Source {
    path: PathBuf,
    /// The variable that chose it.
    variable: Option<&'static str>,
    /// Where the loader looks when no variable is set.
    default: PathBuf,
}

impl Source {
    fn of(loader: &Path) -> Source {
        // A loader from conda is built to read a folder in its environment.
        let environment = loader.ancestors().nth(2).filter(|prefix| prefix.join("conda-meta").is_dir());
        let default = environment.map_or(SYSTEM.into(), |prefix| prefix.join("etc/OpenCL/vendors"));
        let chosen =
            ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().find_map(|name| Some((name, variable(name)?)));
        let (variable, path) = chosen.map_or((None, default.clone()), |(name, value)| (Some(name), value.into()));
        Source { path, variable, default }
    }

    /// The cause, and what to do.
    fn why_not(&self, driver: &Path) -> (String, String) {
        let file = self.path.join(FILE);
        let (shown, install) = (file.display(), format!("Run `{}`", install_command(&self.path)));
        match vendors::read(&file) {
            Ok(library) if library.is_absolute() && !library.exists() => {
                (format!("{shown} names {}, which is gone or closed to you", library.display()), format!("{install}."))
            }
            Ok(library) if library != driver => {
                (format!("{shown} names {library:?}, which the loader cannot use"), format!("{install}."))
            }
            Ok(_) => (format!("the loader ignores {shown}"), self.about_an_odd_loader()),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => self.unlisted(),
            Err(cause) => (format!("{shown} cannot be read: {cause}"), format!("{install}.")),
        }
    }

    fn unlisted(&self) -> (String, String) {
        let without = "`ochre run PROGRAM` needs no registration.";
        let Some(variable) = self.variable else {
            let user = if self.path == Path::new(SYSTEM) { ", or without root `ochre install --user`" } else { "" };
            let advice = format!("Run `{}`{user}.\n{without}", install_command(&self.path));
            return (format!("Ochre is not registered: there is no {}", self.path.join(FILE).display()), advice);
        };
        let mut advice = format!("Run `unset {variable}`");
        if !self.default.join(FILE).exists() {
            advice += &format!(" and `{}`", install_command(&self.default));
        }
        if self.path.is_dir() {
            advice += &format!(", or add Ochre there with `{}`", install_command(&self.path));
        }
        (format!("{variable} hides Ochre: it is set to {}", self.path.display()), format!("{advice}.\n{without}"))
    }

    fn about_an_odd_loader(&self) -> String {
        let lacks_slash = self.variable.is_some() && !self.path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let slash =
            if lacks_slash { "Some loaders need a / at the end of the folder's name. Otherwise:\n" } else { "" };
        format!(
            "{slash}It may be one vendor's own library. Look for its folder in LD_LIBRARY_PATH and /etc/ld.so.conf.d."
        )
    }
}

fn install_command(folder: &Path) -> String {
    if folder == Path::new(SYSTEM) {
        format!("sudo {} install", vendors::own_command())
    } else {
        format!("ochre install --vendors {}", quoted(folder))
    }
}
