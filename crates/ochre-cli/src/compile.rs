//! `ochre compile`, through the driver's one private entry point.

use std::ffi::{CString, OsString, c_char, c_void};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ochre_profile::{Explanation, SourceFile};

use crate::driver::Driver;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("output").args(["emit", "explain"])))]
pub struct Arguments {
    /// The OpenCL C source, or a module of SPIR-V
    file: PathBuf,
    /// Print this stage of each kernel; without it, only errors and warnings are shown
    #[arg(long, value_name = "STAGE", value_parser = ["ir", "simd", "llvm", "asm", "ptx"])]
    emit: Option<String>,
    /// Say what the compiler does with each line, for the CPU or for a GPU
    #[arg(long, value_name = "DEVICE", value_parser = ["cpu", "gpu"], num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "cpu")]
    explain: Option<String>,
    /// Print only this kernel
    #[arg(long, value_name = "NAME", requires = "output")]
    kernel: Option<String>,
    /// Compile for this local size, as a launch would
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = local_size, requires = "output")]
    local_size: Option<[u32; 3]>,
    /// Build options, as clBuildProgram takes them. Those that start with one '-' need no '--' before them
    #[arg(last = true, value_name = "OPTIONS")]
    options: Vec<String>,
}

/// Moves the build options of `ochre compile` behind a `--`, so that they may be written anywhere, as for a C compiler.
pub fn with_options_last(words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|command| command != "compile") {
        return words;
    }
    let (mut own, mut options, mut words) = (Vec::new(), Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        match word.as_encoded_bytes() {
            b"--" => options.extend(&mut words),
            b"-D" | b"-U" | b"-I" => options.extend([word].into_iter().chain(words.next())),
            b"-h" | [b'-', b'-', ..] => own.push(word),
            [b'-', _, ..] => options.push(word),
            _ => own.push(word),
        }
    }
    own.into_iter().chain(["--".into()]).chain(options).collect()
}

type Sink = unsafe extern "C" fn(user: *mut c_void, is_log: bool, text: *const u8, size: usize);
type Compile = unsafe extern "C" fn(
    source: *const u8,
    size: usize,
    options: *const c_char,
    stage: *const c_char,
    kernel: *const c_char,
    local_size: Option<&[u32; 3]>,
    sink: Sink,
    user: *mut c_void,
) -> i32;

#[derive(Default)]
struct Output {
    log: Vec<u8>,
    code: Vec<u8>,
}

/// # Safety
/// `user` points to an [`Output`], and `text` to `size` bytes.
unsafe extern "C" fn collect(user: *mut c_void, is_log: bool, text: *const u8, size: usize) {
    // SAFETY: the caller's promise.
    let (output, text) = unsafe { (&mut *user.cast::<Output>(), std::slice::from_raw_parts(text, size)) };
    if is_log { &mut output.log } else { &mut output.code }.extend_from_slice(text);
}

fn local_size(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("give one to three sizes above 0, with commas between")?;
    Ok(std::array::from_fn(|dim| sizes.get(dim).copied().unwrap_or(1)))
}

/// The source, with a directive that makes messages name its file.
fn named(source: &[u8], file: &Path) -> Vec<u8> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] = source {
        // Only its first bytes tell the compiler that this is UTF-16.
        return source.to_vec();
    } else if let [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] = source {
        // Or that it is SPIR-V.
        return source.to_vec();
    }
    let name = file.to_string_lossy().replace(char::is_control, "?").replace('\\', "\\\\").replace('"', "\\\"");
    [format!("#line 1 \"{name}\"\n").as_bytes(), source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source)].concat()
}

/// One word of the build options, and a space.
fn quoted(option: &str) -> String {
    format!("{} ", option.replace('"', "\\\"").replace(char::is_whitespace, "\\ "))
}

fn explanations(encoded: &[u8]) -> Result<String, String> {
    let (files, explanations): (Vec<SourceFile>, Vec<(String, Explanation)>) =
        postcard::from_bytes(encoded).map_err(|cause| format!("the driver does not fit: {cause}"))?;
    let texts =
        explanations.iter().map(|(variant, explanation)| crate::explain::text(explanation, &files, variant, &[], None));
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

pub fn compile(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let Arguments { file, emit, explain, kernel, local_size, options } = arguments;
    let source = std::fs::read(file).map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
    let c_string = |text: &str| CString::new(text).expect("no argument of a command holds a NUL");
    let source = named(&source, file);
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let beside = format!("-I{}", folder.display());
    let options = c_string(&[&beside].into_iter().chain(options).map(|option| quoted(option)).collect::<String>());
    let stage = explain.as_ref().map(|device| format!("explain-{device}")).or(emit.clone());
    let [stage, kernel] = [&stage, kernel].map(|text| text.as_deref().map(c_string));
    let pointer = |text: &Option<CString>| text.as_ref().map_or(std::ptr::null(), |text| text.as_ptr());
    let mut output = Output::default();
    // SAFETY: the library is built together with this program, and all the pointers outlive the call.
    let status = unsafe {
        driver.function::<Compile>("ochre_compile")?(
            source.as_ptr(),
            source.len(),
            options.as_ptr(),
            pointer(&stage),
            pointer(&kernel),
            local_size.as_ref(),
            collect,
            (&raw mut output).cast(),
        )
    };
    std::io::stderr().write_all(&output.log).map_err(|cause| format!("cannot write the log: {cause}"))?;
    if explain.is_some() && status == 0 {
        output.code = explanations(&output.code)?.into_bytes();
    }
    crate::print(&output.code)?;
    Ok(if status == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
