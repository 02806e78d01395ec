//! The place in the program that has called the API.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::path::Path;

use ochre_check::ReportedLine;

/// Reading a program's debugging information takes more stack than a kernel's thread may have left.
const STACK_TO_READ_SYMBOLS: usize = 8 << 20;

thread_local! {
    /// The line of Python that has made this thread's current call.
    static PYTHON: RefCell<Option<(String, u32)>> = const { RefCell::new(None) };
}

/// A call of the program's. Its line is looked up only if it is needed.
pub(super) struct Caller {
    pub site: CallSite,
    stack: Option<Backtrace>,
}

#[derive(Clone, Hash)]
pub(super) enum CallSite {
    Python { file: String, line: u32 },
    ReturnAddress(Option<usize>),
}

impl CallSite {
    pub fn current() -> CallSite {
        match PYTHON.try_with(|known| known.borrow().clone()).ok().flatten() {
            Some((file, line)) => CallSite::Python { file, line },
            None => CallSite::ReturnAddress(ochre_os::program_return_address()),
        }
    }

    /// Asks Python, if that is the host, or forgets what it has said. The thread may hold no lock.
    pub fn prepare(asks_python: bool) {
        let line = asks_python.then(ochre_os::python_line).flatten();
        let _ = PYTHON.try_with(|known| known.replace(line));
    }
}

impl Caller {
    pub fn new() -> Caller {
        let site = CallSite::current();
        Caller { stack: matches!(site, CallSite::ReturnAddress(_)).then(Backtrace::force_capture), site }
    }

    /// `None` for a compiled program that has no debugging information.
    pub fn place(&self, label: &str) -> Option<ReportedLine> {
        let (file, line, column) = match &self.site {
            CallSite::Python { file, line } => (file.clone(), *line, None),
            CallSite::ReturnAddress(address) => self.frame((*address)?)?,
        };
        let text = Path::new(&file).is_file().then(|| std::fs::read(&file).ok()).flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let source = (line as usize).checked_sub(1).and_then(|index| text.lines().nth(index));
        let indentation = source.map_or(0, |source| source.len() - source.trim_start().len());
        let here = std::env::current_dir().unwrap_or_default();
        Some(ReportedLine {
            file: Path::new(&file).strip_prefix(here).map_or(file.as_str().into(), Path::to_string_lossy).into(),
            line,
            column: column.unwrap_or(indentation as u32 + 1),
            source: source.map(Into::into),
            label: label.into(),
            ..ReportedLine::default()
        })
    }

    fn frame(&self, address: usize) -> Option<(String, u32, Option<u32>)> {
        // The standard library gives frames only as text: each has a line with its address, and then `at FILE:LINE`.
        let stack = self.stack.as_ref()?;
        let text =
            ochre_os::on_large_stack(c"ochre-symbols", STACK_TO_READ_SYMBOLS, || format!("{stack:#}")).ok()?.ok()?;
        let address = format!("{address:#x} ");
        let mut lines = text.lines().skip_while(|line| !line.contains(&address));
        let (rest, last) = lines.nth(1)?.trim_start().strip_prefix("at ")?.rsplit_once(':')?;
        match rest.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
            Some((file, line)) => Some((file.into(), line, last.parse().ok())),
            None => Some((rest.into(), last.parse().ok()?, None)),
        }
    }
}
