//! A first spec that launches a kernel itself, as the source does where that can be followed.

use super::guess::{Body, Extent};
use super::spec::{Settings, Spec, Use, axes, guess, list, quoted, value};
use warpdiff_cxx::formula::Scope;
use warpdiff_cxx::strip::{Kernels, Launch, Launcher, Type, Variable};

/// A size of the source's own that is larger than this makes a test slow, and becomes a parameter.
const LARGEST_CONSTANT: u32 = 4096;

/// The launch's configuration, as far as it is known.
#[derive(Default)]
struct Given {
    grid: Option<Vec<String>>,
    block: Option<Vec<String>>,
    shared: Option<String>,
}

pub(super) fn write(
    kernels: &Kernels,
    index: usize,
    launcher: Option<&Launcher>,
    settings: &Settings,
) -> String {
    let kernel = kernels.signature(index);
    let (body, parameters) = (Body::new(&kernel), kernel.parameters.as_deref().unwrap_or_default());
    let mut spec = Spec::default();
    spec.params.extend(body.sizes.iter().map(|&name| (name.to_owned(), None)));
    let launch =
        launcher.and_then(|it| it.launches.iter().find(|it| it.kernel == kernel.heading.name));
    let given = launcher.zip(launch).map_or_else(Given::default, |(launcher, launch)| {
        let constant = |name: &str| kernels.constant(name);
        follow(
            Scope::new(&launcher.code[..launch.position], &constant),
            launch,
            parameters,
            &mut spec,
        )
    });
    let block = given.block.clone().unwrap_or_else(|| match kernel.max_threads {
        _ if body.has(&["threadIdx", ".", "y"]) => vec!["16".to_owned(); 2],
        most => vec![most.unwrap_or(256).to_string()],
    });
    let mut geometry = Geometry { body: &body, grid: given.grid.as_deref(), block: &block, spec };
    geometry.pointers(parameters);
    let grid = given.grid.clone().unwrap_or_else(|| geometry.guessed_grid());
    let mut spec = geometry.spec;
    let args = Vec::from_iter(parameters.iter().map(|it| spec.argument(&it.name, &it.ty)));
    kernel.constants.iter().for_each(|constant| spec.constant(constant));

    let mark = |is_known: bool, what| if is_known { String::new() } else { guess(what) };
    let mut text = spec.text(&kernel.heading, launch.cloned().as_slice(), settings);
    let is_instance = kernel.heading.expression.ends_with('>');
    let named = launch.is_some_and(|it| {
        let all = Vec::from_iter(it.template.iter().map(|words| words.concat())).join(",");
        kernel.heading.expression.replace(' ', "").ends_with(&format!("<{all}>"))
    });
    text += &format!(
        "[[launch]]\nkernel = {}{}\ngrid = {}{}\nblock = {}{}\n",
        quoted(&kernel.heading.expression),
        mark(named || !is_instance, "the template's arguments"),
        list(grid.iter().map(|axis| quoted(axis))),
        mark(given.grid.is_some(), "the grid"),
        axes(&block),
        mark(given.block.is_some(), "the block"),
    );
    match given.shared {
        _ if !kernel.has_dynamic_shared => {}
        Some(bytes) => text += &format!("shared = {}\n", value(&bytes)),
        None => {
            let bytes = value(&product(&[&["8".to_owned()], &block[..]].concat()));
            text += &format!("shared = {bytes}{}\n", guess("the bytes of dynamic shared memory"));
        }
    }
    if kernel.parameters.is_none() {
        text +=
            "# The parameters could not be read. Each is a buffer's name, or like \"i32(n)\".\n";
    }
    text + &format!("args = {}\n", list(args))
}

/// Reads the source's own launch in the names of the kernel's parameters. A size that the launch
/// fixes, or makes of other sizes, goes from the spec's parameters to its derived values.
fn follow<'a>(
    mut scope: Scope<'a>,
    launch: &'a Launch,
    parameters: &[Variable],
    spec: &mut Spec,
) -> Given {
    let read = |scope: &Scope| {
        let dimensions = |at: usize| scope.dimensions(launch.configuration.get(at)?);
        let shared = launch.configuration.get(2).map_or(Some("0".into()), |it| scope.number(it));
        Given { grid: dimensions(0), block: dimensions(1), shared }
    };
    let passed = parameters.iter().zip(&launch.arguments);
    let mut numbers = Vec::from_iter(passed.filter(|(it, _)| matches!(it.ty, Type::Scalar(_))));
    // Plain names come first, so that the other arguments can be written in them.
    numbers.sort_by_key(|(_, words)| words.len());
    for (Variable { name, .. }, words) in numbers {
        let mut bound = scope.clone();
        bound.bind(words, name);
        let is_size = spec.params.contains_key(name);
        let is_free = match scope.number(words) {
            None => true,
            Some(value) if value.contains(char::is_alphabetic) || !is_size => false,
            Some(_) if words[0].starts_with(|first: char| first.is_ascii_digit()) => false,
            // It stays as it is if the block is made of it, and varies if the grid follows it.
            Some(value) => {
                let (before, after) = (read(&scope), read(&bound));
                let is_small = value.parse().is_ok_and(|it: u32| it <= LARGEST_CONSTANT);
                before.block == after.block && (before.grid != after.grid || !is_small)
            }
        };
        match scope.number(words).filter(|_| !is_free && !name.is_empty()) {
            Some(value) if !value.contains("warp_size") => {
                spec.params.shift_remove(name);
                spec.derived.insert(name.clone(), value);
            }
            _ if is_size => scope = bound,
            _ => {}
        }
    }
    let given = read(&scope);
    // A size that is the whole block can't take any value.
    for axis in given.block.iter().flatten() {
        if let Some(range) = spec.params.get_mut(axis) {
            *range = Some(super::call::BLOCK_SIZES);
        }
    }
    given
}

/// The product of some expressions.
pub(super) fn product(factors: &[String]) -> String {
    let whole = factors.iter().try_fold(1_u32, |all, it| all.checked_mul(it.parse().ok()?));
    let factor = |expression: &String| {
        let mut depth = 0;
        let is_gap = |it: char| {
            depth += i32::from(it == '(') - i32::from(it == ')');
            depth == 0 && it == ' '
        };
        if expression.contains(is_gap) { format!("({expression})") } else { expression.clone() }
    };
    let written = || Vec::from_iter(factors.iter().filter(|it| *it != "1").map(factor)).join(" * ");
    whole.map_or_else(written, |number| number.to_string())
}

/// Turns what the kernel's indices range over into the spec's expressions.
struct Geometry<'a> {
    body: &'a Body<'a>,
    grid: Option<&'a [String]>,
    block: &'a [String],
    spec: Spec,
}

impl Geometry<'_> {
    fn pointers(&mut self, variables: &[Variable]) {
        for Variable { name, ty } in variables {
            match ty {
                Type::Struct(fields) => self.pointers(fields),
                Type::Pointer(..) => {
                    let lacks_sizes = self.spec.params.values().all(Option::is_some);
                    let extents =
                        self.body.shape(name).or(lacks_sizes.then(|| vec![Extent::Threads(0)]));
                    let shape = extents.map(|all| all.iter().map(|it| self.extent(it)).collect());
                    let (access, sums) = (self.body.access(name), self.body.has(&["+="]));
                    let found = Use { access, shape, sums, ..Use::default() };
                    self.spec.uses.insert(name.clone(), found);
                }
                _ => {}
            }
        }
    }

    /// The blocks along an axis. Where nothing gives them, they get a parameter of their own.
    fn blocks(&mut self, axis: usize, are_rows: bool) -> String {
        if let Some(grid) = self.grid.filter(|grid| !grid.concat().contains("warp_size")) {
            return grid.get(axis).map_or("1", String::as_str).to_owned();
        }
        // A count of rows that the kernel is told, and leaves to the grid.
        let unused = self.body.sizes.iter().filter(|name| !self.body.has(&[name])).nth(axis);
        let name = *unused.filter(|_| are_rows).unwrap_or(&["blocks", "blocks_y"][axis]);
        if !self.spec.derived.contains_key(name) {
            self.spec.params.insert(name.to_owned(), Some("{ min = 1, max = 16 }"));
        }
        name.to_owned()
    }

    fn extent(&mut self, extent: &Extent) -> String {
        match *extent {
            Extent::Bound(ref bound) => bound.clone(),
            Extent::Threads(axis) if axis < self.block.len() => {
                product(&[self.blocks(axis, false), self.block[axis].clone()])
            }
            Extent::Blocks(axis) | Extent::Threads(axis) => self.blocks(axis, true),
        }
    }

    fn guessed_grid(&mut self) -> Vec<String> {
        let mut grid = Vec::new();
        for axis in 0..2 {
            grid.extend(match (self.body.coverage(axis), self.block.get(axis)) {
                (Some((Extent::Bound(bound), true)), Some(threads)) => {
                    Some(format!("ceil_div({bound}, {threads})"))
                }
                (Some((Extent::Threads(_), _)), threads) => {
                    Some(self.blocks(axis, threads.is_none()))
                }
                (Some((extent, _)), _) => Some(self.extent(&extent)),
                (None, _) => (axis == 0).then(|| "1".to_owned()),
            });
        }
        grid
    }
}
