//! The parameters and buffers of a first spec, and its text.

use super::guess::Access;
use indexmap::IndexMap;
use std::path::{Path, PathBuf};
use warpdiff_cxx::strip::{Heading, Launch, Type, Variable};
use warpdiff_numerics::Dtype;
use warpdiff_suite::GUESS;

const PARAMS: &str = "\
# Cases are drawn from these, and a failure is shrunk towards their least values.
# Also: `step = 4`, `values = [64, 128]`, and at the top, `where = \"m * n <= 100000\"`.
[params]";

const BUFFERS: &str = "\
# role: \"in\" must stay unchanged, \"out\" must be written in full, \"inout\" is filled and then
# compared, and \"scratch\" is never compared.
#
# tolerance: an f32 may be 4 ULP out by default, which suits element-wise work. A sum needs
# `scale`: where its terms cancel, it keeps their rounding errors, which are many of its own ULP.
# The order of summation alone puts a fifth of 1,024-term dot products over 4 ULP. With
# `scale = \"row\"` or `\"buffer\"`, ULPs are counted at the largest expected value there; a number
# or an expression gives that size itself. `warpdiff calibrate` proposes a tolerance.
[buffers]
";

/// The names that a spec has a use of its own for.
pub(super) const RESERVED: &[&str] =
    &["stream", "where", "warp_size", "iteration", "null", "inf", "nan", "pi"];

/// What the command line gave, with paths from the spec's folder.
pub(super) struct Settings {
    pub source: PathBuf,
    pub include: Vec<PathBuf>,
    pub defines: IndexMap<String, String>,
}

/// What the code suggests of a pointer's buffer.
#[derive(Clone, Debug, Default)]
pub(super) struct Use {
    pub access: Access,
    /// `None` where its indices tell nothing.
    pub shape: Option<Vec<String>>,
    /// Whether its values may be sums.
    pub sums: bool,
    /// Whether the function fills it before its kernels use it.
    pub is_cleared: bool,
    /// Whether the function takes it in the host's memory.
    pub on_host: bool,
    /// What a kernel takes it for, where the function's own type for it is `void`.
    pub element: Option<Type>,
}

/// The tables of a spec, as they are filled.
#[derive(Default)]
pub(super) struct Spec {
    /// Each parameter's range; `None` for a size, whose range depends on how many there are.
    pub params: IndexMap<String, Option<&'static str>>,
    /// The values that the source gives.
    pub derived: IndexMap<String, String>,
    /// For each pointer.
    pub uses: IndexMap<String, Use>,
    /// Each buffer's lines.
    buffers: IndexMap<String, String>,
    accumulates: bool,
}

impl Spec {
    /// All of the spec before its launch or call. `launches` are the source's own.
    pub fn text(&self, heading: &Heading, launches: &[Launch], settings: &Settings) -> String {
        let mut text = format!("# {}\nsource = {}\n", heading.text, path(&settings.source));
        if !settings.include.is_empty() {
            let folders = settings.include.iter().map(|folder| path(folder));
            text += &format!("include = {}\n", list(folders));
        }
        if !settings.defines.is_empty() {
            let defines =
                settings.defines.iter().map(|(name, value)| format!("{name} = {}", quoted(value)));
            text += &format!("defines = {{ {} }}\n", defines.collect::<Vec<_>>().join(", "));
        }
        if self.accumulates {
            text += "deterministic = false  # atomics add floats in any order\n";
        }
        let mark = if self.params.is_empty() { String::new() } else { guess("the ranges") };
        text += &format!("\n{PARAMS}{mark}\n{}\n", self.params());
        if !self.derived.is_empty() {
            let lines =
                self.derived.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value)));
            text += &format!("[derived]\n{}\n", String::from_iter(lines));
        }
        text += &format!("{BUFFERS}{}\n", self.buffers.values().cloned().collect::<String>());
        for Launch { place, text: launch, .. } in launches {
            let file = place.file.file_name().unwrap_or_default().display();
            text += &format!("# {file}:{} has {launch}\n", place.line);
        }
        text
    }

    /// A name that no parameter or buffer has yet.
    fn fresh(&self, wanted: &str) -> String {
        let mut name = if wanted.is_empty() { "unnamed" } else { wanted }.to_owned();
        while RESERVED.contains(&&*name)
            || self.params.contains_key(&name)
            || self.derived.contains_key(&name)
            || self.buffers.contains_key(&name)
        {
            name.push('_');
        }
        name
    }

    /// What goes in `args` for a parameter or a field.
    pub fn argument(&mut self, name: &str, ty: &Type) -> String {
        match ty {
            Type::Scalar(dtype) => quoted(&format!("{dtype}({})", self.scalar(name, *dtype))),
            Type::Pointer(element, is_const) => quoted(&self.buffer(name, element, *is_const)),
            Type::Struct(fields) => {
                list(fields.iter().map(|field| self.argument(&field.name, &field.ty)))
            }
            Type::Array(element, length) => match length.parse::<usize>() {
                Ok(count @ 1..=64) => {
                    list((0..count).map(|index| self.argument(&format!("{name}_{index}"), element)))
                }
                _ => quoted(&format!("fill in: the {length} elements of {name}, as a list")),
            },
            _ if is_stream(ty) => quoted("stream"),
            Type::Unknown(written) => quoted(&format!("fill in: {written} {name}")),
        }
    }

    fn scalar(&mut self, name: &str, dtype: Dtype) -> String {
        let range = match dtype {
            _ if self.params.contains_key(name) || self.derived.contains_key(name) => {
                return name.to_owned();
            }
            _ if dtype.is_float() && name.to_lowercase().contains("eps") => {
                return "1e-5".to_owned();
            }
            _ if dtype.is_float() => "{ min = 0.25, max = 0.75 }",
            Dtype::Bool => "{ values = [0, 1] }",
            _ => "{ min = 1, max = 8 }",
        };
        let name = self.fresh(name);
        self.params.insert(name.clone(), Some(range));
        name
    }

    fn buffer(&mut self, pointer: &str, element: &Type, is_const: bool) -> String {
        let Use { access, shape, sums, is_cleared, on_host, element: seen_as } =
            self.uses.get(pointer).cloned().unwrap_or_default();
        let known = elements(element).or_else(|| elements(&seen_as?));
        let guessed = match (known.is_some(), is_const) {
            (false, _) => "the role, dtype and shape",
            (true, false) => "the role, shape and tolerance",
            (true, true) => "the shape and data",
        };
        let (dtype, inner) = known.unwrap_or((Dtype::F32, Vec::new()));
        let sizes = self.params.iter().filter(|(_, range)| range.is_none()).take(3);
        let mut shape = shape.unwrap_or_else(|| sizes.map(|(name, _)| name.clone()).collect());
        shape.extend(inner);
        let access = if is_const { Access::Reads } else { access };
        self.accumulates |= access == Access::Accumulates && dtype.is_float();
        let (role, data) = match access {
            _ if is_cleared => ("out", None),
            Access::Reads => ("in", Some(data(dtype))),
            Access::Writes => ("out", None),
            Access::Updates => ("inout", Some(data(dtype))),
            Access::Accumulates => ("inout", Some("fill = 0")),
        };
        let name = self.fresh(pointer);
        let mut lines = format!("{name} = {{ {}", columns(role, dtype, &shape, data));
        let sums = sums || access == Access::Accumulates;
        if role != "in" && dtype.is_float() && sums {
            let ulp = if matches!(dtype, Dtype::F32 | Dtype::F64) { 16 } else { 2 };
            // Atomics add one term at a time, and each addition rounds at the sum's full size.
            let ulp = if access == Access::Accumulates { 16 * ulp } else { ulp };
            lines += &format!(", tolerance = {{ ulp = {ulp}, scale = \"buffer\" }}");
        }
        self.buffers.insert(name.clone(), format!("{lines} }}{}\n", guess(guessed)));
        if on_host { format!("host({name})") } else { name }
    }

    pub fn constant(&mut self, Variable { name: symbol, ty }: &Variable) {
        let name = self.fresh(symbol.rsplit("::").next().unwrap_or(symbol));
        let line = match elements(ty) {
            Some((dtype, shape)) => {
                let columns = columns("in", dtype, &shape, Some(data(dtype)));
                format!(
                    "{name} = {{ {columns}, symbol = {} }}{}\n",
                    quoted(symbol),
                    guess("the data")
                )
            }
            None => {
                format!("# To fill `{symbol}`, add a buffer with symbol = {}.\n", quoted(symbol))
            }
        };
        self.buffers.insert(name, line);
    }

    fn params(&self) -> String {
        let most = match self.params.values().filter(|range| range.is_none()).count() {
            1 => 2000,
            2 => 200,
            3 => 48,
            _ => 8,
        };
        let size = format!("{{ min = 1, max = {most} }}");
        let line = |(name, range): (&String, &Option<&str>)| {
            format!("{name} = {}\n", range.unwrap_or(&size))
        };
        self.params.iter().map(line).collect()
    }
}

/// The comment that marks a line until the user has checked it.
pub(super) fn guess(what: &str) -> String {
    format!("  {GUESS} {what}")
}

pub(super) fn is_stream(ty: &Type) -> bool {
    matches!(ty, Type::Unknown(name) if ["cudaStream_t", "hipStream_t", "CUstream"].contains(&&**name))
}

/// The dtype and the axes of a type whose numbers are all alike.
fn elements(ty: &Type) -> Option<(Dtype, Vec<String>)> {
    let (count, element) = match ty {
        Type::Scalar(dtype) => return Some((*dtype, Vec::new())),
        Type::Array(element, length) => (length.clone(), &**element),
        Type::Struct(fields) if fields.iter().all(|field| field.ty == fields[0].ty) => {
            (fields.len().to_string(), &fields.first()?.ty)
        }
        _ => return None,
    };
    let (dtype, inner) = elements(element)?;
    Some((dtype, [vec![count], inner].concat()))
}

fn data(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::Bool => "int = [0, 1]",
        _ if dtype.is_float() => "normal = [0.0, 1.0]",
        _ => "int = [0, 100]",
    }
}

fn columns(role: &str, dtype: Dtype, shape: &[String], data: Option<&str>) -> String {
    let data = data.map(|data| format!(", data = {{ {data} }}")).unwrap_or_default();
    format!("role = \"{role}\", dtype = \"{dtype}\", shape = {}{data}", axes(shape))
}

/// A list of numbers and expressions.
pub(super) fn axes(lengths: &[String]) -> String {
    list(lengths.iter().map(|length| value(length)))
}

/// A number as itself, and an expression in quotes.
pub(super) fn value(text: &str) -> String {
    if text.parse::<u32>().is_ok() { text.to_owned() } else { quoted(text) }
}

/// JSON's strings are TOML's too.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}
