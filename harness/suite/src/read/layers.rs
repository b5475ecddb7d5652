//! The tables that depend on the target: `[cuda]`, `[hip.gfx90a]`, `[variant.fast]`…

use super::commands::HeaderFlag;
use super::names::not_a_name;
use super::node::{Content, Node, Table};
use super::{Declared, buffers, call, dtype, file, launch};
use crate::error::{Source, SpanError};
use crate::expr::split_identifier;
use crate::target::{COMPILERS, Layer, Selector};
use std::path::{Path, PathBuf};
use warpdiff_hal::{Build, Side, shown_path};

/// Reads the tables of one file.
pub(super) struct Layers<'a> {
    pub source: &'a Source,
    /// `None` in `warpdiff.toml`, which knows of no buffers and no launches.
    pub declared: Option<&'a Declared<'a>>,
}

impl Layers<'_> {
    /// The layers of a table and of those inside it, from the weakest to the strongest.
    pub fn tree(&self, table: Table, selector: &Selector) -> Result<Vec<Layer>, SpanError> {
        let mut layers = vec![self.layer(table, selector)?];
        for side in [Side::Cuda, Side::Hip] {
            if let Some(node) = table.get(side.name()) {
                let selector = Selector { side: Some(side), ..selector.clone() };
                layers.extend(self.side(node, side, &selector)?);
            }
        }
        Ok(layers)
    }

    pub fn variants(&self, top: Table) -> Result<Vec<Layer>, SpanError> {
        let mut layers = Vec::new();
        for node in top.entries_of("variant")? {
            let plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
            if node.key.is_empty() || !node.key.chars().all(plain) {
                return Err(not_a_name(node));
            }
            let selector = Selector { variant: Some(node.key.clone()), ..Selector::default() };
            layers.extend(self.tree(node.table(&self.keys(&["cuda", "hip"]))?, &selector)?);
        }
        Ok(layers)
    }

    fn keys(&self, more: &[&'static str]) -> Vec<&'static str> {
        let of_specs = self.declared.map_or(&[][..], |_| &["source", "launch", "call", "buffers"]);
        [&["include", "defines", "flags", "libraries", "compiler"], of_specs, more].concat()
    }

    fn side(&self, node: &Node, side: Side, selector: &Selector) -> Result<Vec<Layer>, SpanError> {
        let keys = self.keys(match side {
            Side::Cuda => &["compile_commands"],
            Side::Hip => &["compile_commands", "compat"],
        });
        let table =
            node.table_with(&keys, |key| Side::of_arch(key).is_some()).map_err(|fault| {
                let example = if side == Side::Hip { "gfx942" } else { "sm_90" };
                match fault.help.as_ref().filter(|help| help.starts_with("the choices")) {
                    Some(help) => {
                        fault.clone().help(format!("{help}, or an architecture: `{example}`"))
                    }
                    None => fault,
                }
            })?;
        let mut layers = vec![self.layer(table, selector)?];
        for arch in table.entries {
            match Side::of_arch(&arch.key) {
                Some(owner) if owner != side => {
                    let cause = format!("`{}` is not on the {} side", arch.key, side.name());
                    let help = format!("write [{}.{}]", owner.name(), arch.key);
                    return Err(arch.key_span.fault(cause).help(help));
                }
                Some(_) => {
                    let selector = Selector { arch: Some(arch.key.clone()), ..selector.clone() };
                    layers.push(self.layer(arch.table(&keys)?, &selector)?);
                }
                None => {}
            }
        }
        Ok(layers)
    }

    fn layer(&self, table: Table, selector: &Selector) -> Result<Layer, SpanError> {
        let everywhere = *selector == Selector::default();
        let mut layer = Layer {
            selector: selector.clone(),
            source: table.read("source", |node| self.source(node, everywhere))?,
            include: table.each("include", |node| self.include(node, everywhere))?,
            defines: table.entries_of("defines")?.iter().map(define).collect::<Result<_, _>>()?,
            compiler: table.read("compiler", |node| compiler(node, selector.side))?,
            compile_commands: table.read("compile_commands", |node| self.database(node))?,
            libraries: table.each("libraries", |node| self.library(node))?,
            compat: table.read("compat", Node::bool)?,
            ..Layer::default()
        };
        self.flags(table.read("flags", Node::list)?.unwrap_or_default(), &mut layer)?;
        if let Some(declared) = self.declared {
            layer.launches = table.read("launch", |node| launch::launches(node, declared))?;
            if let Some(node) = table.get("call")
                && layer.launches.replace(call::calls(node, declared)?).is_some()
            {
                let fault = node.key_span.fault("this table has both [[launch]] and [[call]]");
                return Err(
                    fault.help("keep one of them: a called function makes its own launches")
                );
            }
            if !everywhere {
                for node in table.entries_of("buffers")? {
                    buffer(node, declared, &mut layer)?;
                }
            }
        }
        Ok(layer)
    }

    /// A module for a single side need not have been built on every machine.
    fn source(&self, node: &Node, everywhere: bool) -> Result<PathBuf, SpanError> {
        let path = self.source.resolve(node.text()?);
        if !everywhere && warpdiff_hal::is_prebuilt(&path) {
            Ok(path)
        } else {
            file(node, self.source)
        }
    }

    /// A bare name stays as it is, for the linker to look up.
    fn library(&self, node: &Node) -> Result<PathBuf, SpanError> {
        match node.text()? {
            flag if flag.starts_with('-') => Err(node
                .fault(format!("`{flag}` is a flag, not a library"))
                .help("write a name such as \"cublas\", or a path")),
            path if path.contains('/') => Ok(self.source.resolve(path)),
            name => Ok(name.into()),
        }
    }

    /// As with clang's `-p`, the build's folder will do.
    fn database(&self, node: &Node) -> Result<PathBuf, SpanError> {
        let path = self.source.resolve(node.text()?);
        let is_file = path.extension().is_some_and(|extension| extension == "json");
        Ok(if is_file { path } else { path.join("compile_commands.json") })
    }

    /// An absolute folder, or one for a single side, need not be on every machine.
    fn include(&self, node: &Node, everywhere: bool) -> Result<PathBuf, SpanError> {
        let written = node.text()?;
        let folder = self.source.resolve(written);
        if everywhere && Path::new(written).is_relative() && !folder.is_dir() {
            let fault = node.fault(format!("there is no folder {}", shown_path(&folder)));
            return Err(fault.help("paths start from the folder of this file"));
        }
        Ok(folder)
    }

    /// Moves each `-I` into `include` and makes other paths whole, since the compiler runs in another folder.
    fn flags(&self, nodes: &[Node], layer: &mut Layer) -> Result<(), SpanError> {
        let mut nodes = nodes.iter();
        while let Some(node) = nodes.next() {
            let flag = node.text()?;
            let mut operand = |attached: &str| match attached.trim_start_matches([' ', '=']) {
                "" => match nodes.next() {
                    Some(next) => next.text().map(String::from),
                    None => {
                        Err(node.fault(format!("`{flag}` is the last flag")).help("complete it"))
                    }
                },
                attached => Ok(attached.into()),
            };
            if let Some((kind, rest)) = HeaderFlag::of(flag) {
                let path = self.source.resolve(&operand(rest)?);
                match kind {
                    HeaderFlag::Folder => layer.include.push(path),
                    HeaderFlag::Forced => layer.force(path),
                }
            } else if let Some(rest) = flag.strip_prefix("-D") {
                layer.flags.push(format!("-D{}", operand(rest)?));
            } else {
                layer.flags.push(flag.into());
            }
        }
        Ok(())
    }
}

fn define(node: &Node) -> Result<(String, String), SpanError> {
    let (name, parameters) = split_identifier(&node.key);
    let function_like = parameters.starts_with('(') && parameters.ends_with(')');
    if name.is_empty() || !(parameters.is_empty() || function_like) {
        return Err(not_a_name(node));
    }
    let value = match node.content {
        Content::Number(value) => value.to_string(),
        Content::Bool(truth) => u8::from(truth).to_string(),
        _ => node.string()?.into(),
    };
    Ok((node.key.clone(), value))
}

fn compiler(node: &Node, side: Option<Side>) -> Result<String, SpanError> {
    let what = match side {
        Some(Side::Cuda) => "CUDA compiler",
        Some(Side::Hip) => "HIP compiler",
        None => "compiler",
    };
    let fitting = COMPILERS.iter().filter(|(_, own)| side.is_none_or(|side| side == *own));
    let names = fitting.map(|&(name, _)| name).chain([Build::HOST_COMPILER]);
    node.choice(what, &Vec::from_iter(names.map(|name| (name, name)))).map(String::from)
}

fn buffer(node: &Node, declared: &Declared, layer: &mut Layer) -> Result<(), SpanError> {
    let name = &node.key;
    let (_, buffer) = buffers::named(declared.buffers, name, node.key_span)?;
    let table = node.table(&["tolerance", "dtype"])?;
    if let Some(node) = table.get("tolerance") {
        let tolerance = buffers::tolerance(node, name, buffer.role, declared.names)?;
        layer.tolerances.insert(name.clone(), tolerance);
    }
    if let Some(node) = table.get("dtype") {
        let dtype = dtype::parse(node.text()?, node.span)?;
        if dtype != buffer.dtype && !(dtype.is_fp8() && buffer.dtype.is_fp8()) {
            let fault =
                node.fault(format!("`{name}` is {}, and can't be {dtype} here", buffer.dtype));
            return Err(fault.help("only one FP8 flavour can stand in for another"));
        }
        layer.flavours.insert(name.clone(), dtype);
    }
    Ok(())
}
