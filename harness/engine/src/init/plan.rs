//! Which specs a file gets: a call of each launcher that can be called, and a launch of each
//! kernel that has no such launcher.

use super::spec::Settings;
use super::{Init, call, launch};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::path::Path;
use warpdiff_cxx::strip::{Heading, Kernels, Launcher};
use warpdiff_results::Problem;

#[derive(Default)]
pub(super) struct Plan {
    /// Each test's name and spec.
    pub specs: IndexMap<String, String>,
    /// For each kernel, the test that runs it, if it was chosen.
    pub tests: Vec<Option<String>>,
}

impl Plan {
    /// A test takes its kernel's name, unless its launcher has other kernels too and none was asked for.
    pub fn of(
        kernels: &Kernels,
        request: &Init,
        source: &Path,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let (mut plan, mut called) = (Self::default(), HashMap::new());
        let chosen = choose(kernels, &request.kernels, source)?;
        for (index, (kernel, chosen)) in kernels.headings().zip(chosen).enumerate() {
            if !chosen {
                plan.tests.push(None);
                continue;
            }
            let is_asked = |name: &String| request.kernels.contains(name);
            let has_others = |it: &Launcher| it.launches.iter().any(|it| it.kernel != kernel.name);
            let is_asked_launcher =
                |it: &Launcher| it.function.iter().any(|it| is_asked(&it.0.name));
            let mut launchers = kernels.launchers_of(&kernel.name);
            if launchers.iter().any(is_asked_launcher) {
                launchers.retain(is_asked_launcher);
            }
            launchers.sort_by_key(has_others);
            let mut test = None;
            for launcher in launchers.iter().filter(|_| !request.launches) {
                let Some((heading, _)) = &launcher.function else { continue };
                let is_kernels = test.is_none()
                    && !is_asked(&heading.name)
                    && (is_asked(&kernel.name) || !has_others(launcher));
                let name = if is_kernels { &kernel.name } else { &heading.name };
                let key = (heading.place.file.clone(), heading.place.line, heading.text.clone());
                let written = called.entry(key).or_insert_with(|| {
                    Some(plan.add(name, call::write(kernels, launcher, settings)?))
                });
                test = test.or(written.clone());
            }
            let test = test.unwrap_or_else(|| {
                plan.add(&kernel.name, launch::write(kernels, index, launchers.first(), settings))
            });
            plan.tests.push(Some(test));
        }
        Ok(plan)
    }

    /// Adds a spec, and gives its name. Overloads, specialisations and namespaces can share one.
    fn add(&mut self, wanted: &str, text: String) -> String {
        let numbered = (2..).map(|count| format!("{wanted}_{count}"));
        let mut names = [wanted.to_owned()].into_iter().chain(numbered);
        let name = names.find(|name| !self.specs.contains_key(name)).unwrap_or_default();
        self.specs.insert(name.clone(), text);
        name
    }
}

/// Whether each kernel gets a spec: those named; else the file's own; else its headers'.
fn choose(all: &Kernels, names: &[String], source: &Path) -> Result<Vec<bool>, Problem> {
    let kernels = Vec::from_iter(all.headings());
    if kernels.is_empty() {
        return Err(Problem::usage(format!(
            "{} defines no __global__ function\nhelp: if its kernels are in a header, pass that \
             header's folder with -I",
            source.display()
        )));
    }
    let is_called = |kernel: &Heading, name: &str| {
        let qualified = kernel.expression.split('<').next();
        [Some(&*kernel.name), Some(&*kernel.expression), qualified].contains(&Some(name))
            || all.launched_by(name).contains(&&*kernel.name)
    };
    if let Some(name) =
        names.iter().find(|name| !kernels.iter().any(|kernel| is_called(kernel, name)))
    {
        let known: Vec<_> = kernels.iter().map(|kernel| format!("`{}`", kernel.name)).collect();
        let (file, known) = (source.display(), known.join(", "));
        return Err(Problem::usage(format!("{file} has no kernel `{name}`\nhelp: it has {known}")));
    }
    let has_own = kernels.iter().any(|kernel| kernel.place.file == source);
    let chosen = |kernel: &&Heading| match names {
        [] => kernel.place.file == source || !has_own,
        _ => names.iter().any(|name| is_called(kernel, name)),
    };
    Ok(kernels.iter().map(chosen).collect())
}
