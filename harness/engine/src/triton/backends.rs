//! The backends that Python has asked for.

use crate::{Context, Options, resolve};
use std::collections::HashMap;
use std::path::PathBuf;
use warpdiff_results::Problem;
use warpdiff_worker::{Backend, BackendName, Launcher};

/// Backends stay open from one launch to the next.
pub struct Backends {
    launcher: Launcher,
    /// By name, and for a remote one by the folder whose project names its host.
    open: HashMap<(String, Option<PathBuf>), Backend>,
}

impl Backends {
    /// None is open yet.
    pub fn new(launcher: Launcher) -> Self {
        Self { launcher: launcher.with_optional_compilers(), open: HashMap::new() }
    }

    /// The project that the current folder is in.
    pub fn context(&self, options: Options) -> Result<Context, Problem> {
        Context::new(options, self.launcher.clone())
    }

    /// The one backend of this name, if it can run Triton's code.
    pub fn open(&mut self, text: &str) -> Result<&Backend, Problem> {
        let name = Self::parse(text)?;
        let key = (text.to_owned(), name.host.as_ref().and_then(|_| std::env::current_dir().ok()));
        if !self.open.contains_key(&key) {
            let backend = self.first_open(&name)?;
            self.open.insert(key.clone(), backend);
        }
        Ok(&self.open[&key])
    }

    /// A backend's name, or the sentence that says why a text is none.
    pub fn parse(text: &str) -> Result<BackendName, Problem> {
        text.parse().map_err(|why| Problem::usage(format!("`{text}` is not a backend: {why}")))
    }

    /// Why no launch can be made on what a name stands for, if so.
    pub fn refusal(name: &BackendName) -> Option<String> {
        let mut platforms = name.selector.preferences().into_iter().flatten();
        (name.selector.is_several() || platforms.any(|platform| platform.runs_natively())).then(|| {
            format!(
                "Triton's kernels run on one simulator or GPU, such as sim:gfx942, sim:sm_90 or \
                 gpu, and `{name}` is not one"
            )
        })
    }

    fn first_open(&self, name: &BackendName) -> Result<Backend, Problem> {
        if let Some(why) = Self::refusal(name) {
            return Err(Problem::usage(why));
        }
        let launcher = match name.host {
            Some(_) => self.context(Options::default())?.launcher,
            None => self.launcher.clone().into(),
        };
        let (mut opened, mut problems) = resolve::backends(&launcher, std::slice::from_ref(name));
        opened.pop().ok_or_else(|| {
            let why = problems.pop().map_or("interrupted".into(), |problem| problem.message);
            Problem::usage(format!("{name} is not available: {why}"))
        })
    }
}
