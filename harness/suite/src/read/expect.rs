//! `[[expect]]` and `[[allow]]`.

use super::buffers::{self, Buffers};
use super::node::Node;
use crate::error::{Source, SpanError};
use crate::expect::{BackendPattern, Site};
use crate::expr::is_identifier;
use crate::target::{COMPILERS, Layer};
use crate::{Allow, Expect, Target};
use warpdiff_hal::{Architecture, Kind, Side};

/// The backends whose names have no GPU's number or architecture in them.
const BACKENDS: [&str; 8] =
    ["cuda", "hip", "gpu", "cpu", "cpu:wave32", "cpu:wave64", "sim", Target::ORACLE];

pub(super) fn expect(node: &Node, layers: &[Layer]) -> Result<Expect, SpanError> {
    let table = node.table(&["backend", "arch", "outcome", "kind", "reason"])?;
    for key in ["backend", "arch"] {
        if let Some(empty) = table.get(key).filter(|node| node.items().is_empty()) {
            let fault = empty.fault(format!("`{key}` is empty"));
            return Err(fault.help("list at least one, or leave it out to mean all"));
        }
    }
    let outcome = table.need("outcome", "\"fail\"")?;
    let skip = outcome.choice("outcome", &[("fail", false), ("skip", true)])?;
    Ok(Expect {
        skip,
        kind: table.read("kind", |node| match skip {
            true => Err(node.fault("a skip has no `kind`").help("remove it, or expect \"fail\"")),
            false => kind(node),
        })?,
        reason: table.need("reason", "\"No FP8 unit\"")?.text()?.into(),
        backends: table.each("backend", |node| backend(node, layers))?,
        archs: table.each("arch", arch)?,
    })
}

fn kind(node: &Node) -> Result<Kind, SpanError> {
    node.choice("kind", &Kind::ALL.map(|kind| (kind.name(), kind)))
}

fn backend(node: &Node, layers: &[Layer]) -> Result<BackendPattern, SpanError> {
    let text = node.text()?;
    let (name, variant) = text.split_once('+').map_or((text, None), |(n, v)| (n, Some(v)));
    let known = match name.split_once(':') {
        Some(("cuda" | "hip", device)) => device.parse::<u32>().is_ok(),
        Some(("sim", arch)) => Side::of_arch(arch).is_some(),
        _ => BACKENDS.contains(&name),
    };
    if !known {
        let simulated = Architecture::simulators().into_iter();
        let simulators: Vec<_> = simulated.map(|row| format!("sim:{row}")).collect();
        let names = BACKENDS.into_iter().chain(simulators.iter().map(String::as_str));
        return Err(node.fault(format!("unknown backend `{name}`")).suggest(name, names));
    }
    let variants = layers.iter().filter_map(|layer| layer.selector.variant.as_deref());
    let variants: indexmap::IndexSet<_> = variants.chain(COMPILERS.map(|(name, _)| name)).collect();
    if let Some(variant) = variant.filter(|variant| !variants.contains(variant)) {
        let fault = node.fault(format!("unknown variant `{variant}`"));
        return Err(fault.help(format!("add [variant.{variant}]")).suggest(variant, variants));
    }
    Ok(BackendPattern { name: name.into(), variant: variant.map(String::from) })
}

fn arch(node: &Node) -> Result<String, SpanError> {
    let arch = node.text()?;
    Side::of_arch(arch).map(|_| arch.into()).ok_or_else(|| {
        let fault = node.fault(format!("unknown architecture `{arch}`"));
        fault.help("they are named like `sm_90` and `gfx942`")
    })
}

pub(super) fn allow(node: &Node, buffers: &Buffers, source: &Source) -> Result<Allow, SpanError> {
    let table = node.table(&["kind", "at", "reason"])?;
    let named = table.need("kind", "\"race\"")?;
    let kind = kind(named)?;
    if !Allow::KINDS.contains(&kind) {
        let findings = crate::error::quoted(Allow::KINDS);
        let fault = named.fault(format!("`{kind}` is not a sanitizer's finding"));
        return Err(fault.help(format!("allow one of {findings}, or use [[expect]]")));
    }
    Ok(Allow {
        kind,
        at: site(table.need("at", "\"reduce.cu:31\"")?, buffers, source)?,
        reason: table
            .need("reason", "\"Every thread stores a value that will do\"")?
            .text()?
            .into(),
    })
}

fn site(node: &Node, buffers: &Buffers, source: &Source) -> Result<Site, SpanError> {
    let text = node.text()?;
    if is_identifier(text) {
        return buffers::named(buffers, text, node.span).map(|_| Site::Buffer(text.into()));
    }
    match text.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
        Some((file, Ok(line @ 1..))) if !file.is_empty() => {
            // A file that is not beside the spec is a header from some `include` folder.
            let beside = Some(source.resolve(file)).filter(|path| path.exists());
            let is_bare = !file.contains('/');
            Ok(Site::Line { file: beside.filter(|_| !is_bare).unwrap_or(file.into()), line })
        }
        _ => Err(node
            .fault(format!("`{text}` is neither a line nor a buffer"))
            .help("write FILE:LINE, as in \"reduce.cu:31\", or a buffer's name")),
    }
}
