//! A first spec that calls one of the file's launchers. What its buffers are like is read from the
//! kernels that it hands them to.

use super::guess::{self, Access, Body, Extent};
use super::launch::product;
use super::spec::{Settings, Spec, Use, guess, is_stream, list, quoted};
use warpdiff_cxx::formula::Scope;
use warpdiff_cxx::lexer;
use warpdiff_cxx::strip::{Kernels, Launch, Launcher, Signature, Type, Variable, Words};

/// The range of a parameter that gives the threads of a block. Each is whole waves on any GPU.
pub(super) const BLOCK_SIZES: &str = "{ values = [64, 128, 256] }";

/// `None` if a spec can't give the launcher its arguments, or would see nothing of its work.
pub(super) fn write(kernels: &Kernels, launcher: &Launcher, settings: &Settings) -> Option<String> {
    let (heading, parameters) = launcher.function.as_ref()?;
    if heading.expression.contains('?') || !parameters.iter().all(|it| can_be_passed(&it.ty)) {
        return None;
    }
    let sizes = Vec::from_iter(guess::sizes(parameters).into_iter().map(|it| vec![it.to_owned()]));
    let mut spec = Spec::default();
    spec.params.extend(sizes.iter().map(|size| (size[0].clone(), None)));
    let constant = |name: &str| kernels.constant(name);
    for launch in &launcher.launches {
        let index = kernels.headings().position(|kernel| kernel.name == launch.kernel)?;
        let kernel = kernels.signature(index);
        // A call has no way to fill `__constant__` data, which someone else then does.
        if !kernel.constants.is_empty() && !launcher.code.iter().any(|it| it.contains("ToSymbol")) {
            return None;
        }
        let mut scope = Scope::new(&launcher.code[..launch.position], &constant);
        sizes.iter().for_each(|size| scope.bind(size, &size[0]));
        Site { launcher, parameters, launch, kernel: &kernel, scope }.note(&mut spec);
    }
    for (name, range) in &mut spec.params {
        let is_block = ["block_size", "blocksize", "threads"]
            .iter()
            .any(|it| name.to_lowercase().contains(it));
        let is_extent =
            || spec.uses.values().flat_map(|it| &it.shape).flatten().any(|it| has_name(it, name));
        if is_block && !is_extent() {
            *range = Some(BLOCK_SIZES);
        }
    }
    name_matrices(&mut spec);
    let is_output = |it: &Variable| match (&it.ty, spec.uses.get(&it.name)) {
        (Type::Pointer(_, false), Some(found)) => found.access != Access::Reads,
        (Type::Struct(_), _) => spec.uses.values().any(|found| found.access != Access::Reads),
        _ => false,
    };
    if !parameters.iter().any(is_output) {
        return None;
    }
    let args = Vec::from_iter(parameters.iter().map(|it| spec.argument(&it.name, &it.ty)));
    let mark = if heading.expression.ends_with('>') {
        guess("the template's arguments")
    } else {
        String::new()
    };
    let text = spec.text(heading, &launcher.launches, settings);
    Some(format!(
        "{text}[[call]]\nfunction = {}{mark}\nargs = {}\n",
        quoted(&heading.expression),
        list(args)
    ))
}

fn can_be_passed(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) => true,
        Type::Pointer(element, _) => match &**element {
            Type::Unknown(name) => name == "void",
            Type::Pointer(..) => false,
            element => can_be_passed(element),
        },
        Type::Array(element, length) => length.parse::<u8>().is_ok() && can_be_passed(element),
        Type::Struct(fields) => fields.iter().all(|field| can_be_passed(&field.ty)),
        Type::Unknown(_) => is_stream(ty),
    }
}

fn has_name(expression: &str, name: &str) -> bool {
    lexer::flat(expression).any(|token| token.text == name)
}

/// A tiled kernel's indices tell little, but BLAS's names for a product of matrices tell all.
fn name_matrices(spec: &mut Spec) {
    let size =
        |wanted: &str| spec.params.keys().find(|it| it.eq_ignore_ascii_case(wanted)).cloned();
    let (Some(m), Some(n), Some(k)) = (size("m"), size("n"), size("k")) else { return };
    let shapes = [("a", [&m, &k]), ("b", [&k, &n]), ("c", [&m, &n])];
    for (name, found) in &mut spec.uses {
        let Some((_, shape)) = shapes.iter().find(|it| name.eq_ignore_ascii_case(it.0)) else {
            continue;
        };
        let is_transposed = found.shape.as_ref().is_some_and(|it| it.iter().rev().eq(*shape));
        if !is_transposed {
            found.shape = Some(shape.map(String::clone).into());
        }
    }
}

/// One launch of a launcher's.
struct Site<'a> {
    launcher: &'a Launcher,
    /// The launcher's.
    parameters: &'a [Variable],
    launch: &'a Launch,
    kernel: &'a Signature,
    scope: Scope<'a>,
}

impl Site<'_> {
    /// Adds what the launch shows of the launcher's parameters.
    fn note(&self, spec: &mut Spec) {
        let body = Body::new(self.kernel);
        if let Some([threads]) = self.dimensions(1).as_deref() {
            spec.params.get_mut(threads).into_iter().for_each(|range| *range = Some(BLOCK_SIZES));
        }
        let mut found = Vec::new();
        for (parameter, words) in self.passed() {
            match &parameter.ty {
                Type::Pointer(..) => found.extend(self.origin(words).map(|it| (parameter, it))),
                // A struct that is handed on keeps its fields' names.
                Type::Struct(fields) if self.parameters.iter().any(|it| it.ty == parameter.ty) => {
                    found.extend(fields.iter().map(|field| (field, (&*field.name, false))));
                }
                _ => {}
            }
        }
        let access = |it: &Variable| match it.ty {
            Type::Pointer(_, true) => Access::Reads,
            _ => body.access(&it.name),
        };
        // A buffer that is passed twice is read before it is written.
        found.sort_by_key(|(parameter, _)| access(parameter) != Access::Reads);
        for (parameter, (name, on_host)) in found {
            let Type::Pointer(element, _) = &parameter.ty else { continue };
            let extents = body.shape(&parameter.name);
            let shape = extents.and_then(|all| all.iter().map(|it| self.extent(it)).collect());
            let (is_cleared, element) = (self.is_cleared(name), Some((**element).clone()));
            let (access, sums) = (access(parameter), body.has(&["+="]));
            let new = Use { access, shape, sums, is_cleared, on_host, element };
            // What is made of sums has their errors.
            let sums = sums || spec.uses.values().any(|it| it.sums);
            let known = spec.uses.entry(name.to_owned()).or_insert_with(|| new.clone());
            (known.access, known.sums) = (known.access.then(new.access), sums);
            if new.shape.as_ref().map(Vec::len) > known.shape.as_ref().map(Vec::len) {
                known.shape = new.shape;
            }
        }
    }

    /// The kernel's parameters, and what each is given.
    fn passed(&self) -> impl Iterator<Item = (&Variable, &Words)> {
        self.kernel.parameters.iter().flatten().zip(&self.launch.arguments)
    }

    fn dimensions(&self, at: usize) -> Option<Vec<String>> {
        let axes = self.scope.dimensions(self.launch.configuration.get(at)?)?;
        Some(axes).filter(|axes| !axes.concat().contains("warp_size"))
    }

    /// The launcher's pointer that an argument comes from, and whether by way of a copy.
    fn origin(&self, argument: &[String]) -> Option<(&str, bool)> {
        let pointers = self.parameters.iter().filter(|it| matches!(it.ty, Type::Pointer(..)));
        let among = |words: &[String]| {
            let found = words.iter().find_map(|word| pointers.clone().find(|it| it.name == *word));
            found.map(|pointer| &*pointer.name)
        };
        let code = &self.launcher.code[self.launcher.code.iter().position(|it| it == "{")?..];
        let through_local = || {
            let local = argument
                .iter()
                .rfind(|word| code.contains(word) && word.starts_with(char::is_alphabetic))?;
            code.split(|word| word == ";").find_map(|statement| {
                let at = statement.iter().position(|word| word == local)?;
                let is_copy = statement[..at].iter().any(|word| word.contains("Memcpy"));
                let is_on_device = statement.iter().any(|word| word.ends_with("DeviceToDevice"));
                match is_copy {
                    true => Some((among(statement)?, !is_on_device)),
                    false => {
                        Some((among(statement[at + 1..].strip_prefix(&["=".to_owned()])?)?, false))
                    }
                }
            })
        };
        among(argument).map(|name| (name, false)).or_else(through_local)
    }

    /// Whether the launcher fills a buffer before this launch.
    fn is_cleared(&self, name: &str) -> bool {
        let before = &self.launcher.code[..self.launch.position];
        before.windows(3).any(|words| words[0].contains("Memset") && words[2] == name)
    }

    /// A range of the kernel's, in the launcher's names.
    fn extent(&self, extent: &Extent) -> Option<String> {
        let along =
            |at, axis: usize| Some(self.dimensions(at)?.get(axis).cloned().unwrap_or("1".into()));
        match *extent {
            Extent::Blocks(axis) => along(0, axis),
            Extent::Threads(axis) => Some(product(&[along(0, axis)?, along(1, axis)?])),
            Extent::Bound(ref bound) => {
                let given = |token: lexer::Token| match self
                    .passed()
                    .find(|it| it.0.name == token.text)
                {
                    Some((_, words)) => [&["(".to_owned()], &words[..], &[")".to_owned()]].concat(),
                    None => vec![token.text.into_owned()],
                };
                let length = self.scope.number(&Vec::from_iter(lexer::flat(bound).flat_map(given)));
                length.filter(|length| !length.contains("warp_size"))
            }
        }
    }
}
