//! The kernels of a file and what they take, for `init`. No compiler is asked, so templates'
//! arguments and the branch of each `#if` are guesses.

use super::fate::{Refusals, Stage};
use super::heads::HostTypes;
use super::launches::{self, Launch};
use super::outline::Outline;
use super::parse::{self, Parser, Sort, children, declarators};
use super::reach::{Reach, Request};
use super::read::{Declaration, Part, Role};
use super::tokens::{self, Token, join, text};
use indexmap::IndexMap;
use regex::Regex;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;
use tree_sitter::Node;
use warpdiff_hal::{Place, Sources};
use warpdiff_numerics::Dtype;

/// The patterns of each dtype's C names, less any `std::` and leading underscores.
const SCALARS: &[(&str, Dtype)] = &[
    ("double", Dtype::F64),
    ("float", Dtype::F32),
    ("(?:nv_)?half|Half", Dtype::F16),
    ("(?:nv|hip)_bfloat16|BFloat16", Dtype::Bf16),
    ("(?:nv|hip)_fp8_e4m3", Dtype::F8E4M3),
    ("(?:nv|hip)_fp8_e5m2", Dtype::F8E5M2),
    ("(?:signed )?char|int8_t", Dtype::I8),
    ("short(?: int)?|int16_t", Dtype::I16),
    ("(?:signed )?int|signed|int32_t", Dtype::I32),
    ("long(?: ?long)?(?: int)?|int64_t|ptrdiff_t|ssize_t", Dtype::I64),
    ("u(?:nsigned )?char|uint8_t", Dtype::U8),
    ("u(?:nsigned )?short(?: int)?|uint16_t", Dtype::U16),
    ("unsigned(?: int)?|uint|uint32_t", Dtype::U32),
    ("u(?:nsigned )?long(?: ?long)?(?: int)?|uint64_t|size_t", Dtype::U64),
    ("bool", Dtype::Bool),
];

/// How deep names for types are followed, since a struct can point to itself.
const MOST_DEPTH: usize = 8;

/// A C++ type, as far as a spec cares.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// One number.
    Scalar(Dtype),
    /// An array, with its length as written, or a vector such as `float4`.
    Array(Box<Type>, String),
    /// A pointer, and whether what it points to is `const`.
    Pointer(Box<Type>, bool),
    /// A struct, with its fields.
    Struct(Vec<Variable>),
    /// Anything else, as written.
    Unknown(String),
}

/// A parameter, field or global.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Empty if it has none.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

/// A `__global__` function, or one that launches it.
#[derive(Clone, Debug)]
pub struct Heading {
    /// Its bare name.
    pub name: String,
    /// Its name for a spec: with its namespaces, and arguments if it is a template.
    pub expression: String,
    /// Its declaration, on one line.
    pub text: String,
    /// Where it starts.
    pub place: Place,
}

/// What a kernel takes and does.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Which kernel it is.
    pub heading: Heading,
    /// `None` if they could not be parsed.
    pub parameters: Option<Vec<Variable>>,
    /// The `__constant__` variables that it uses.
    pub constants: Vec<Variable>,
    /// Whether it, or anything that it uses, has `extern __shared__` memory.
    pub has_dynamic_shared: bool,
    /// The first of its `__launch_bounds__`, if that is a number.
    pub max_threads: Option<u32>,
    /// The tokens of its body, with macros expanded.
    pub body: Vec<String>,
    /// Each function that it calls, with the position of each argument which that only reads.
    pub readers: HashSet<(String, usize)>,
}

/// The kernels that a snapshot defines.
pub struct Kernels<'a> {
    pub(super) outline: Outline<'a>,
    host_types: HostTypes,
    pub(super) launches: Vec<Launch>,
    /// For each kernel's name, the index of its first launch.
    first_launches: HashMap<String, usize>,
    found: Vec<Found>,
}

pub(super) struct Found {
    pub heading: Heading,
    /// The index of its declaration, and of the part of that.
    index: (usize, usize),
    /// Its parameters, in their brackets.
    parameters: String,
    /// The arguments of a template, by their parameters' names.
    pub given: IndexMap<String, String>,
}

impl<'a> Kernels<'a> {
    /// `defines` are macros' names and values.
    pub fn of(sources: &'a Sources, defines: &IndexMap<String, String>) -> Self {
        let defines: Vec<_> =
            defines.iter().map(|(name, value)| format!("{name} {value}")).collect();
        let outline = Outline::of(sources, &defines);
        let (host_types, launches) = (HostTypes::of(&outline, |_| false), launches::all(&outline));
        let names = launches.iter().map(|launch| launch.kernel.clone());
        let first_launches = names.zip(0..launches.len()).rev().collect();
        let mut kernels = Self { outline, host_types, launches, first_launches, found: Vec::new() };
        let mut found = IndexMap::new();
        for (id, declaration) in kernels.outline.outer().iter().enumerate() {
            for kernel in (0..declaration.parts.len())
                .filter_map(|part| kernels.find((id, part), Role::Kernel))
            {
                found.entry(kernel.heading.expression.clone()).or_insert(kernel);
            }
        }
        kernels.found = found.into_values().collect();
        kernels
    }

    /// Each kernel, in the order of the source.
    pub fn headings(&self) -> impl Iterator<Item = &Heading> {
        self.found.iter().map(|found| &found.heading)
    }

    /// The signature of the kernel with this index among the [`Self::headings`].
    pub fn signature(&self, index: usize) -> Signature {
        let found @ Found { heading, index: (id, part), given, .. } = &self.found[index];
        let (outline, declaration) = (&self.outline, &self.outline.declarations[*id]);
        let head = &declaration.parts[*part].head;
        let bound = head.iter().position(|it| it.text == "__launch_bounds__");
        let bound = bound.map(|at| text(head, at + 2));
        let bound = bound.map(|word| given.get(word).map_or(word, String::as_str));
        let request = Request {
            kernels: std::slice::from_ref(&heading.name),
            symbols: &[],
            undefined: &[],
            entry: None,
            is_program: true,
            host_types: &self.host_types,
            refusals: &Refusals::default(),
            until: Stage::Implicit,
        };
        let reach = Reach::of(outline, request);
        let mut reader = Reader { outline, parser: Parser::new(), given };
        let body = reader.body(declaration, &heading.name);
        Signature {
            heading: heading.clone(),
            has_dynamic_shared: ["extern", "__shared__"].iter().all(|it| reach.words.has(it))
                || reach.words.has("HIP_DYNAMIC_SHARED"),
            max_threads: bound.and_then(|it| it.parse().ok()),
            parameters: self.parameters(found),
            constants: reader.constants(&reach),
            readers: self.readers(&body),
            body,
        }
    }

    pub(super) fn parameters(
        &self,
        Found { parameters, given, .. }: &Found,
    ) -> Option<Vec<Variable>> {
        let mut reader = Reader { outline: &self.outline, parser: Parser::new(), given };
        reader.variables(&format!("void f{parameters};"), 0)
    }

    /// The function that a part defines, if it does and has this role.
    pub(super) fn find(&self, index: (usize, usize), role: Role) -> Option<Found> {
        let declaration = &self.outline.declarations[index.0];
        let part = &declaration.parts[index.1];
        if part.role != role || part.head.last()?.text != "}" {
            return None;
        }
        let name = part.names.last()?.clone();
        let head = parse::plain(&part.head[..part.head.len() - 2]);
        let at = tokens::outermost(&head).find(|&at| head[at].text == name)?;
        let open = tokens::skip_angles(&head, at + 1).unwrap_or(at + 1);
        let all = self.outline.files[declaration.file].within(&declaration.bytes);
        let is_flat = !all.windows(3).any(|it| it[0].text == "threadIdx" && it[2].text == "y");
        let used = match self.first_launches.get(&name) {
            _ if text(&head, 0) != "template" => Vec::new(),
            _ if role == Role::Host => self.called_with(&name),
            Some(&first) => launches::settled_arguments(&self.outline, &self.launches[first]),
            None => Vec::new(),
        };
        let given = arguments(&head, &used, is_flat);

        let mut expression = [&part.scope[..], &[join(&head[at..open])]].concat().join("::");
        if !given.is_empty() {
            expression += &format!("<{}>", given.values().cloned().collect::<Vec<_>>().join(", "));
        }
        let parameters = join(&head[open..]);
        let text = format!("{}{parameters}", join(&head[at..open]));
        let place = self.outline.place((declaration.file, declaration.bytes.start));
        Some(Found { heading: Heading { name, expression, text, place }, index, parameters, given })
    }
}

struct Reader<'o, 'a> {
    outline: &'o Outline<'a>,
    parser: Parser,
    given: &'o IndexMap<String, String>,
}

impl<'a> Reader<'_, 'a> {
    fn body(&self, declaration: &Declaration, name: &str) -> Vec<String> {
        let all = launches::expanded(self.outline, declaration);
        let after = all.iter().position(|it| it.text == name).unwrap_or(0);
        let start = (after..all.len()).find(|&at| all[at].text == "{").unwrap_or(after);
        let words = all[start..tokens::skip(&all, start)].iter();
        words.map(|it| self.given.get(&*it.text).map_or(&*it.text, |it| it).to_owned()).collect()
    }

    fn constants(&mut self, reach: &Reach) -> Vec<Variable> {
        let is_blank = |part: &Part| {
            tokens::mentions(&part.head, &["__constant__"])
                && !tokens::mentions(&part.head, &["=", "{"])
                && part.names.iter().any(|name| reach.words.has(name))
        };
        let mut found = Vec::new();
        let (outline, kept) = (self.outline, BTreeSet::from_iter(reach.fates.keys()));
        let parts = kept.into_iter().flat_map(|&id| &outline.declarations[id].parts);
        for part in parts.filter(|part| is_blank(part)) {
            for variable in self.variables(&join(&parse::plain(&part.head)), 0).unwrap_or_default()
            {
                let name = [&part.scope[..], &[variable.name]].concat().join("::");
                found.push(Variable { name, ty: variable.ty });
            }
        }
        found
    }

    /// The parameters of a function, the fields of a struct, or else what the text declares.
    fn variables(&mut self, source: &str, depth: usize) -> Option<Vec<Variable>> {
        let tree = self.parser.tree(source)?;
        let top = tree.root_node().named_child(0)?;
        let within = |node: Option<Node<'_>>, field| {
            node?.child_by_field_name(field).map(|list| list.byte_range())
        };
        let list = within(top.child_by_field_name("declarator"), "parameters")
            .or(within(Some(top), "body"))
            .and_then(|bytes| top.named_descendant_for_byte_range(bytes.start, bytes.end));
        let mut found = Vec::new();
        for node in list.map_or(vec![top], children) {
            let Some(base) = node.child_by_field_name("type") else { continue };
            let has = |word| children(node).iter().any(|it| &source[it.byte_range()] == word);
            let (base, declarators) = (&source[base.byte_range()], declarators(node));
            let is_member = list.is_some() && node.kind() != "field_declaration";
            let is_parameter = node.kind().ends_with("parameter_declaration");
            if (is_member && !is_parameter) || (list.is_some() && has("static")) {
                continue;
            }
            let ty = self.resolve(base, depth + 1);
            if declarators.is_empty() && is_parameter && base != "void" {
                found.push(Variable { name: String::new(), ty: ty.clone() });
            }
            let variable = |it| declared(it, source, ty.clone(), has("const"), is_parameter);
            found.extend(declarators.into_iter().filter_map(variable));
        }
        Some(found)
    }

    fn resolve(&mut self, written: &str, depth: usize) -> Type {
        let name = written.trim_start_matches("struct ").trim_start_matches("typename ");
        let name = self.given.get(name).map_or(name, String::as_str).to_owned();
        let bare = name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or(&name);
        let found = match scalar(bare) {
            None if depth > MOST_DEPTH => None,
            None if name.contains('{') => self.fields(&format!("{written};"), depth),
            None => self.definition(bare, depth),
            known => known,
        };
        found.unwrap_or(Type::Unknown(name))
    }

    fn fields(&mut self, source: &str, depth: usize) -> Option<Type> {
        self.variables(source, depth).filter(|it| !it.is_empty()).map(Type::Struct)
    }

    /// The type that the sources give this name.
    fn definition(&mut self, name: &str, depth: usize) -> Option<Type> {
        let defines = |part: &Part| {
            matches!(part.sort, Some(Sort::Class | Sort::Alias))
                && part.names.iter().any(|it| it == name)
        };
        let all = self.outline.named(name).iter().map(|&id| &self.outline.declarations[id]);
        let all = all.filter(|it| it.parts.iter().any(defines));
        let declaration = all.max_by_key(|it| self.is_switched_on(it))?;
        let mut words = parse::plain(&launches::expanded(self.outline, declaration));
        if text(&words, 0) == "template" {
            words.drain(..tokens::skip_angles(&words, 1)?);
        }
        match text(&words, 0) {
            "enum" => Some(Type::Scalar(Dtype::I32)),
            "struct" | "class" => self.fields(&join(&words), depth),
            "using" => {
                let source = format!("{} x;", join(words.get(3..words.len() - 1)?));
                Some(self.variables(&source, depth)?.pop()?.ty)
            }
            _ if text(&words, 1) == "enum" => Some(Type::Scalar(Dtype::I32)),
            _ => Some(self.variables(&join(&words), depth)?.pop()?.ty),
        }
    }

    /// Whether the directive before it asks for a macro that is defined.
    fn is_switched_on(&self, declaration: &Declaration) -> bool {
        let before = self.outline.files[declaration.file].within(&(0..declaration.bytes.start));
        let Some(directive) = before.iter().rfind(|it| it.is_directive()) else { return false };
        let words = tokens::scan(&directive.text[1..]);
        matches!(text(&words, 0), "if" | "ifdef" | "elif")
            && !tokens::mentions(&words, &["!"])
            && words.iter().any(|it| !self.outline.macros.definitions(&it.text).is_empty())
    }
}

/// What a declarator makes of a type. `None` for a function.
fn declared(node: Node, source: &str, ty: Type, is_const: bool, decays: bool) -> Option<Variable> {
    let inner = node.child_by_field_name("declarator");
    let ty = match node.kind().trim_start_matches("abstract_") {
        "function_declarator" => return None,
        "pointer_declarator" => Type::Pointer(Box::new(ty), is_const),
        "array_declarator" if decays => Type::Pointer(Box::new(ty), is_const),
        "array_declarator" => {
            let length = node.child_by_field_name("size")?;
            Type::Array(Box::new(ty), source[length.byte_range()].to_owned())
        }
        "reference_declarator" | "variadic_declarator" | "parenthesized_declarator" => {
            let name = source[node.byte_range()].to_owned();
            return Some(Variable { ty: Type::Unknown(name), name: String::new() });
        }
        _ if inner.is_none() => {
            return Some(Variable { name: source[node.byte_range()].to_owned(), ty });
        }
        _ => ty,
    };
    match inner {
        Some(inner) => declared(inner, source, ty, false, false),
        None => Some(Variable { name: String::new(), ty }),
    }
}

fn scalar(name: &str) -> Option<Type> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let whole = |(names, _): &(&str, _)| Regex::new(&format!("^_*(?:{names})([1-4])?$"));
        SCALARS.iter().map(whole).collect::<Result<_, _>>().expect("fixed patterns")
    });
    let mut all = PATTERNS.iter().zip(SCALARS);
    let (found, dtype) = all.find_map(|(pattern, it)| Some((pattern.captures(name)?, it.1)))?;
    Some(match found.get(1) {
        Some(lanes) => Type::Array(Box::new(Type::Scalar(dtype)), lanes.as_str().to_owned()),
        None => Type::Scalar(dtype),
    })
}

/// The bytes of a type of number, and whether it is a float.
pub(crate) fn scalar_size(name: &str) -> Option<(usize, bool)> {
    match scalar(name.trim_start_matches("const ").rsplit("::").next()?.trim())? {
        Type::Scalar(dtype) => Some((dtype.size(), dtype.is_float())),
        _ => None,
    }
}

/// An argument for each of a template's parameters: the launch's where that is a plain value,
/// else its default, else a common one. `is_flat` is whether the kernel's blocks have one axis.
fn arguments(head: &[Token], launched: &[String], is_flat: bool) -> IndexMap<String, String> {
    let is_plain = |value: &String| {
        scalar_size(value).is_some()
            || scalar(value).is_some()
            || !value.contains(char::is_alphabetic)
            || value.parse::<bool>().is_ok()
    };
    let argument = |index: usize, parameter: &[Token], earlier: &IndexMap<String, String>| {
        let end = parameter.iter().position(|it| it.text == "=").unwrap_or(parameter.len());
        let name = text(parameter, end.wrapping_sub(1)).to_owned();
        let is_block = ["block", "thread", "tpb"].iter().any(|it| name.to_lowercase().contains(it));
        let is_whole = parameter[..end].iter().any(|it| scalar(&it.text).is_some())
            && !tokens::mentions(&parameter[..end], &["("]);
        // As in `k<scalar_t, silu<scalar_t>>`, an argument may use the one before it.
        let value = launched.get(index).map(|written| {
            let mut all = tokens::scan(written);
            for token in &mut all {
                earlier.get(&*token.text).into_iter().for_each(|it| token.text = it.into());
            }
            join(&all)
        });
        let common = match text(parameter, 0) {
            "typename" | "class" => "float",
            "bool" => "false",
            _ if !is_whole => value.as_deref().unwrap_or("?"),
            _ if !is_flat => "16",
            _ if is_block => "256",
            _ => "4",
        };
        let value = value.clone().filter(is_plain);
        let value = value.or_else(|| parameter.get(end + 1..).map(join));
        // A function pointer's name is not its last word, and need not be replaced.
        let name = if name.starts_with([')', ']']) { format!("#{index}") } else { name };
        (name, value.unwrap_or_else(|| common.to_owned()))
    };
    let parameters =
        if text(head, 0) == "template" { launches::template_arguments(head) } else { Vec::new() };
    let mut given = IndexMap::new();
    for (index, parameter) in parameters.into_iter().enumerate() {
        given.extend([argument(index, parameter, &given)]);
    }
    given
}
