//! From a spec's text to its tests. Everything that can be checked without a case is checked here.

mod buffers;
mod call;
mod commands;
mod dtype;
mod expect;
mod host;
mod launch;
mod layers;
mod matrix;
mod names;
mod node;
mod space;

pub(crate) use node::{Content, Node};

use crate::error::{Source, Span, SpanError, nearest};
use crate::target::{Layer, Selector};
use crate::{Params, Recipe, SpecError, Target, Test};
use layers::Layers;
use names::Names;
use node::Table;
use std::path::{Path, PathBuf};
use std::time::Duration;
use warpdiff_hal::{Side, shown_path};

/// A test, or the reason that its spec can't be read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The test's name.
    pub name: String,
    /// Its spec.
    pub path: std::path::PathBuf,
    /// The test.
    pub test: Result<Test, SpecError>,
}

const MAX_CASES: i128 = 10_000;
/// A week, in seconds.
const MAX_TIMEOUT: f64 = 604_800.0;
const KEYS: [&str; 23] = [
    "description",
    "source",
    "include",
    "defines",
    "compiler",
    "cases",
    "timeout",
    "where",
    "deterministic",
    "params",
    "derived",
    "case",
    "buffers",
    "launch",
    "call",
    "libraries",
    "matrix",
    "host",
    "cuda",
    "hip",
    "variant",
    "expect",
    "allow",
];

/// What a project gives each of its specs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Defaults {
    settings: Settings,
    layers: Vec<Layer>,
    variants: Vec<Layer>,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    cases: usize,
    timeout: Duration,
    deterministic: bool,
}

/// What a spec's launches and host functions can refer to.
struct Declared<'a> {
    names: &'a Names,
    buffers: &'a buffers::Buffers,
}

/// `[defaults]` and the variants of `warpdiff.toml`.
pub(crate) fn defaults(top: Table, source: &Source) -> Result<Defaults, SpanError> {
    let reader = Layers { source, declared: None };
    let mut defaults = Defaults { variants: reader.variants(top)?, ..Defaults::default() };
    if let Some(node) = top.get("defaults") {
        let keys = ["cases", "timeout", "deterministic", "include", "defines", "cuda", "hip"];
        let table = node.table(&keys)?;
        defaults.settings = defaults.settings.overridden(table)?;
        defaults.layers = reader.tree(table, &Selector::default())?;
    }
    Ok(defaults)
}

/// The tests of the spec at `path`: one called `name`, or one for each combination of its matrix.
pub(crate) fn spec(name: &str, path: &Path, defaults: &Defaults) -> Vec<Entry> {
    entries(name, path, Source::read(path), defaults)
}

/// The test of a spec that has this name, which includes its values from the matrix.
pub(crate) fn named(name: &str, source: &Source, defaults: &Defaults) -> Result<Test, SpecError> {
    const STEM: &str = "_";
    let entries = entries(STEM, &source.path, Ok(source.clone()), defaults).into_iter();
    let fitting = entries.filter(|entry| name.ends_with(&entry.name[STEM.len()..]));
    let entry = fitting.max_by_key(|entry| entry.name.len()).ok_or_else(|| {
        SpecError::new(format!("the matrix of {} has no test `{name}`", shown_path(&source.path)))
    })?;
    Ok(Test { name: name.into(), ..entry.test? })
}

fn entries(
    name: &str,
    path: &Path,
    source: Result<Source, SpecError>,
    defaults: &Defaults,
) -> Vec<Entry> {
    let entry = |name: String, test| Entry { name, path: path.into(), test };
    let entries = source.and_then(|source| {
        let document = Node::parse(&source.text, &name_of(path)).map_err(|f| source.error(f))?;
        let combinations = matrix::combinations(&document).map_err(|f| source.error(f))?;
        let entries = combinations.iter().map(|combination| {
            let name = combination.values().fold(name.to_owned(), |name, value| name + "." + value);
            let mut document = document.clone();
            let test = matrix::substitute(&mut document, combination)
                .and_then(|()| test(&name, &document, &source, defaults))
                .map_err(|fault| source.error(fault));
            entry(name, test.and_then(try_least_case))
        });
        Ok(entries.collect())
    });
    entries.unwrap_or_else(|error| vec![entry(name.into(), Err(error))])
}

fn test(
    name: &str,
    document: &Node,
    source: &Source,
    defaults: &Defaults,
) -> Result<Test, SpanError> {
    if source.path.to_str().is_none() || !crate::golden::is_storable(name) {
        let fault = Span::default().fault(format!("{name:?} can't be the name of a test"));
        return Err(fault.help("rename the spec or its folder: a golden's folder takes this name"));
    }
    let top = document.table(&KEYS)?;
    let mut names = Names::new();
    host::declare_scalars(top, &mut names)?;
    let space = space::space(top, &mut names)?;
    let buffers = buffers::buffers(top, &names, source)?;
    let declared = Declared { names: &names, buffers: &buffers };

    let reader = Layers { source, declared: Some(&declared) };
    let own = reader.tree(top, &Selector::default())?;
    if own.iter().all(|layer| layer.source.is_none()) {
        top.need("source", "\"kernel.cu\"")?;
    }
    if own.iter().all(|layer| layer.launches.is_none()) {
        let fault = document.fault("the spec has no launch or call");
        return Err(fault.help("add a [[call]] with `function` and `args`, or a [[launch]] with `kernel`, `grid`, `block` and `args`"));
    }
    let mut layers =
        [defaults.layers.clone(), own, defaults.variants.clone(), reader.variants(top)?].concat();
    commands::apply(&mut layers, source);

    let host = top.read("host", |node| host::host(node, &declared, &layers, source))?;
    let setup = host.as_ref().and_then(|host| host.setup.as_ref());
    for (index, (name, buffer)) in buffers.iter().enumerate() {
        let set_up = setup.is_some_and(|setup| setup.takes(index));
        if buffer.role.is_input() && buffer.data.is_none() && !set_up {
            let fault = buffer.span.fault(format!("the input `{name}` has no `data`"));
            return Err(fault.help("add `data = { normal = [0.0, 1.0] }`, or fill it in `setup`"));
        }
    }
    let settings = defaults.settings.overridden(top)?;
    Ok(Test {
        name: name.into(),
        path: source.path.clone(),
        description: top.read("description", Node::string)?.map(String::from),
        timeout: settings.timeout,
        deterministic: settings.deterministic,
        host,
        allows: top.each("allow", |node| expect::allow(node, &buffers, source))?,
        expects: top.each("expect", |node| expect::expect(node, &layers))?,
        cases: settings.cases,
        space,
        buffers,
        layers,
        source: source.clone(),
    })
}

/// Evaluates the spec on one case, so that a fault which most cases share is found before anything
/// is compiled. A fault on one side alone is left to that side's backends, which may be skipped.
fn try_least_case(test: Test) -> Result<Test, SpecError> {
    let recipe = Recipe::new(test.least_case()?, 0);
    let has_setup = test.host.as_ref().is_some_and(|host| host.setup.is_some());
    let try_on = |side| {
        let target = Target::cpu(side);
        test.buffers(&target, &recipe)?;
        if !has_setup && test.launches_on(&target).is_ok() {
            test.launches(&target, &recipe, &Params::new())?;
        }
        Ok::<(), SpecError>(())
    };
    try_on(Side::Cuda).or_else(|error| try_on(Side::Hip).map_err(|_| error))?;
    Ok(test)
}

impl Default for Settings {
    fn default() -> Self {
        Self { cases: 16, timeout: Duration::from_secs(30), deterministic: true }
    }
}

impl Settings {
    fn overridden(self, table: Table) -> Result<Self, SpanError> {
        let refuse = |node: &Node, value, rule: String, default| {
            let fault = node.fault(format!("`{}` is {value}, and must be {rule}", node.key));
            fault.help(format!("the default is {default}"))
        };
        let cases = table.read("cases", |node| match node.number()? {
            value if value.whole().is_some_and(|n| (1..=MAX_CASES).contains(&n)) => {
                Ok(value.float() as usize)
            }
            value => {
                Err(refuse(node, value, format!("a whole number from 1 to {MAX_CASES}"), "16"))
            }
        })?;
        let timeout = table.read("timeout", |node| match node.number()? {
            value if (1e-3..=MAX_TIMEOUT).contains(&value.float()) => {
                Ok(Duration::from_secs_f64(value.float()))
            }
            value => Err(refuse(node, value, format!("from 0.001 to {MAX_TIMEOUT} seconds"), "30")),
        })?;
        Ok(Self {
            cases: cases.unwrap_or(self.cases),
            timeout: timeout.unwrap_or(self.timeout),
            deterministic: table.read("deterministic", Node::bool)?.unwrap_or(self.deterministic),
        })
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The file that `node` names, which must be there.
fn file(node: &Node, source: &Source) -> Result<PathBuf, SpanError> {
    let path = source.resolve(node.text()?);
    if path.is_file() {
        return Ok(path);
    }
    let siblings = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
    let mut siblings: Vec<_> = siblings.flatten().map(|entry| entry.path()).collect();
    siblings.sort();
    let siblings: Vec<_> = siblings.iter().filter(|p| p.is_file()).map(|p| name_of(p)).collect();
    let help = match nearest(&name_of(&path), siblings.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "paths start from the folder of the spec".into(),
    };
    Err(node.fault(format!("there is no file {}", shown_path(&path))).help(help))
}
