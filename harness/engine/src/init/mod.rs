//! `init`: write specs for a file's kernels, or a small project that runs at once.

mod call;
mod guess;
mod launch;
mod plan;
mod spec;

use crate::context::path_argument;
use crate::{Context, record};
use indexmap::IndexMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use warpdiff_cxx::sources;
use warpdiff_cxx::strip::Kernels;
use warpdiff_results::{
    FoundKernel, Problem, ProblemKind, Progress, Report, Scaffold, ScaffoldFile, shell_line,
};

/// What editors check a spec against. It goes beside the specs.
const SCHEMA: &str = "kernel.schema.json";

/// As much as the main thread has, for deeply nested source.
const STACK_SIZE: usize = 8 << 20;

const EXAMPLE: [(&str, &str); 3] = [
    ("dot.cu", include_str!("example/dot.cu")),
    ("dot.host.cpp", include_str!("example/dot.host.cpp")),
    ("dot.kernel.toml", include_str!("example/dot.kernel.toml")),
];

/// What `init` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Init {
    /// The file to write specs for; without one, the example.
    pub source: Option<PathBuf>,
    /// Only these of its kernels or launchers.
    pub kernels: Vec<String>,
    /// Whether to write a `[[launch]]` even where there is a launcher to call.
    pub launches: bool,
    /// The folders that have its headers.
    pub include: Vec<PathBuf>,
}

/// Writes the files. None that exists is ever changed.
pub fn init(context: &Context, request: &Init) -> Result<Scaffold, Problem> {
    let project = &context.project;
    let (mut scaffold, own) = match request.source.clone() {
        Some(source) => {
            let (request, folder) = (request.clone(), project.kernels.clone());
            let defines = context.options.defines.iter().cloned().collect();
            unless_interrupted(context, move || specs(&source, &request, &folder, defines))?
        }
        None => example(&project.kernels)?,
    };
    let shared = [
        (project.root.join("warpdiff.toml"), include_str!("example/warpdiff.toml").to_owned()),
        (project.kernels.join(SCHEMA), warpdiff_suite::SCHEMA.to_owned()),
    ];
    for (path, text) in shared.into_iter().chain(own) {
        let written = create(&path, &text)
            .map_err(|error| Problem::usage(format!("can't write {}: {error}", path.display())))?;
        scaffold.files.push(ScaffoldFile { path, written });
    }
    Ok(scaffold)
}

/// Records the example's golden, which its oracle vouches for.
pub fn record_example(context: &mut Context, progress: &dyn Progress) -> Report {
    context.options.selection.paths = vec![context.project.kernels.join(EXAMPLE[2].0)];
    record(context, &["cpu".parse().expect("a backend's name")], false, progress)
}

type Files = Vec<(PathBuf, String)>;

/// Does work that writes nothing on a thread of its own, which a signal leaves behind.
fn unless_interrupted<T: Send + 'static>(
    context: &Context,
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let (sender, receiver) = mpsc::channel();
    let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
    let thread = (builder.spawn(move || _ = sender.send(work())))
        .map_err(|error| Problem::usage(format!("can't start a thread: {error}")))?;
    loop {
        let received = receiver.recv_timeout(Duration::from_millis(20));
        if context.launcher.interrupted() {
            return Err(Problem::new(ProblemKind::Interrupted, "interrupted"));
        }
        match received {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(thread.join().expect_err("it sends unless it panics"))
            }
        }
    }
}

fn example(folder: &Path) -> Result<(Scaffold, Files), Problem> {
    let file = |(name, text): (&str, &str)| {
        let text = if name.ends_with(".toml") { with_schema(text) } else { text.to_owned() };
        let path = folder.join(name);
        match fs::read(&path) {
            Ok(existing) if existing != text.as_bytes() => Err(Problem::usage(format!(
                "{} is in the example's way\nhelp: start in an empty folder, or name a file of \
                 your own: warpdiff init FILE.cu",
                path.display()
            ))),
            _ => Ok((path, text)),
        }
    };
    let scaffold = Scaffold { next: vec!["warpdiff run".to_owned()], ..Scaffold::default() };
    Ok((scaffold, EXAMPLE.into_iter().map(file).collect::<Result<_, _>>()?))
}

fn specs(
    source: &Path,
    request: &Init,
    folder: &Path,
    defines: IndexMap<String, String>,
) -> Result<(Scaffold, Files), Problem> {
    let real = |path: &Path| {
        path.canonicalize()
            .map_err(|why| Problem::usage(format!("can't open {}: {why}", path.display())))
    };
    let source = real(source)?;
    let include: Vec<_> =
        request.include.iter().map(|folder| real(folder)).collect::<Result<_, _>>()?;
    let sources = sources::gather(&source, &include, &defines).map_err(Problem::usage)?;
    let kernels = Kernels::of(&sources, &defines);

    let settings = spec::Settings {
        source: relative(&source, folder),
        include: include.iter().map(|headers| relative(headers, folder)).collect(),
        defines,
    };
    let plan = plan::Plan::of(&kernels, request, &source, &settings)?;
    let path = |name: &String| folder.join(format!("{name}.kernel.toml"));
    let found = kernels.headings().zip(&plan.tests).map(|(kernel, test)| FoundKernel {
        name: kernel.expression.clone(),
        signature: kernel.text.clone(),
        file: kernel.place.file.clone(),
        line: kernel.place.line,
        spec: test.as_ref().map(path),
    });
    let mut scaffold = Scaffold { kernels: found.collect(), ..Scaffold::default() };
    let files =
        Files::from_iter(plan.specs.iter().map(|(name, text)| (path(name), with_schema(text))));
    let here = real(Path::new("."))?;
    let only = match &files[..] {
        [(path, _)] => Some(path_argument(&relative(path, &here))),
        _ => None,
    };
    let command = |name, flags: &[&str]| {
        shell_line([&["warpdiff", name], only.as_deref().as_slice(), flags].concat())
    };
    scaffold.advice = Some(format!(
        "Compare each line marked `{}` with your code, and remove its mark.",
        warpdiff_suite::GUESS
    ));
    scaffold.next = vec![command("record", &["--backend", "cpu"]), command("run", &[])];
    Ok((scaffold, files))
}

/// The first line is how Taplo, and the editors that use it, find a schema.
fn with_schema(spec: &str) -> String {
    format!("#:schema ./{SCHEMA}\n{spec}")
}

/// Writes a new file, and says whether there was none.
fn create(path: &Path, text: &str) -> std::io::Result<bool> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    match fs::File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).map(|()| true),
        Err(_) if path.is_file() => Ok(false),
        Err(error) => Err(error),
    }
}

/// The way to `path` from `folder`. Both are absolute.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| std::path::Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
