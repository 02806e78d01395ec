//! Runs the cases in `cases/*.ir`. Each starts with `// case: what it shows`, and may have these lines:
//!
//! - `// with: gpu quick general fixed overlap`: any of them change the set-up.
//! - `// has 2: text`: so many lines of the optimised module hold the text.

use ochre_ir::Effort;

use crate::harness::{KERNEL, Setup, parse, small_numbers};

fn run_case(case: &str) -> Result<(), String> {
    let mut setup = Setup::CPU;
    for word in case.lines().filter_map(|line| line.strip_prefix("// with: ")).flat_map(str::split_whitespace) {
        match word {
            "gpu" => setup.target.gpu = true,
            "quick" => setup.effort = Effort::Quick,
            "general" => setup.general = true,
            "fixed" => setup.fixed = true,
            "overlap" => setup.overlap = true,
            _ => return Err(format!("unknown set-up '{word}'")),
        }
    }
    let text = setup.check(parse(&format!("//{case}{KERNEL}")), &small_numbers())?.to_string();
    let wishes: Vec<_> = case.lines().filter_map(|line| line.strip_prefix("// has ")?.split_once(": ")).collect();
    assert!(!wishes.is_empty(), "a case must say what it expects");
    for (count, wanted) in wishes {
        let found = text.lines().filter(|line| line.contains(wanted)).count();
        if found.to_string() != count {
            return Err(format!("{found} lines have '{wanted}', not {count}\n{text}"));
        }
    }
    Ok(())
}

fn run_file(file: &str) {
    let failure = |case: &str| Some(format!("{}: {}", case.lines().next()?, run_case(case).err()?));
    let failures: Vec<String> = file.split("// case:").skip(1).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run_file(include_str!(concat!("cases/", stringify!($name), ".ir")));
        }
    )*};
}

files!(addresses, calls, flow, folding, loops, memory, slots);
