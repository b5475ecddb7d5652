//! `[[launch]]`, and the arguments of kernels and host functions.

use super::names::Late;
use super::node::{Content, Node};
use super::{Declared, buffers, dtype};
use crate::error::SpanError;
use crate::expr::{Expr, Scope, split_identifier};
use crate::launch::{ArgSpec, LaunchSpec};
use std::collections::HashSet;
use warpdiff_hal::Role;

const MAX_STRUCT_DEPTH: usize = 16;
const FORMS: &str = "an argument is a buffer, \"x + 4\", \"null\", or a scalar such as \"i32(n)\"";

/// The late names of a launch or a call. The last needs `repeat`.
pub(super) const LATE: [Late; 3] = [Late::WarpSize, Late::SetupScalar, Late::Iteration];

pub(super) fn launches(node: &Node, declared: &Declared) -> Result<Vec<LaunchSpec>, SpanError> {
    steps(node, declared, launch)
}

/// The tables of `[[launch]]` or `[[call]]`, each as `read` gives it.
pub(super) fn steps(
    node: &Node,
    declared: &Declared,
    read: fn(&Node, &Declared) -> Result<LaunchSpec, SpanError>,
) -> Result<Vec<LaunchSpec>, SpanError> {
    let key = &node.key;
    if node.items().is_empty() {
        let fault = node.fault(format!("`{key}` is empty"));
        return Err(fault.help(format!("give at least one [[{key}]]")));
    }
    let steps = node.items().iter().map(|node| read(node, declared));
    let steps = steps.collect::<Result<Vec<_>, _>>()?;
    let passed = steps.iter().flat_map(|step| &step.args).flat_map(ArgSpec::buffers);
    let passed: HashSet<_> = passed.map(|(index, _)| index).collect();
    // An `out` buffer that no kernel gets stays poisoned, but an `inout` one would pass.
    for (index, (name, buffer)) in declared.buffers.iter().enumerate() {
        if buffer.role == Role::Inout && buffer.symbol.is_none() && !passed.contains(&index) {
            let fault = steps[0].span.fault(format!("no {key} is given the output `{name}`"));
            return Err(fault.help(format!("add \"{name}\" to `args`")));
        }
    }
    Ok(steps)
}

fn launch(node: &Node, declared: &Declared) -> Result<LaunchSpec, SpanError> {
    let table = node.table(&["kernel", "grid", "block", "shared", "args", "when", "repeat"])?;
    let repeat = table.read("repeat", |node| declared.names.expr(node, &LATE[..2]))?;
    let late = if repeat.is_some() { &LATE } else { &LATE[..2] };
    let expr = |node: &Node| declared.names.expr(node, late);
    let extent = |key, example| match table.need(key, example)? {
        node if (1..=3).contains(&node.items().len()) => table.each(key, expr),
        node => Err(node
            .fault(format!("`{key}` has {} axes", node.items().len()))
            .help("give one to three: [x], [x, y] or [x, y, z]")),
    };
    let args = table.read("args", Node::list)?.unwrap_or_default();
    let kernel = table.need("kernel", "\"saxpy\"")?.text()?;
    if args.is_empty() && declared.buffers.values().all(|buffer| buffer.symbol.is_none()) {
        table.need("args", "[\"x\", \"y\", \"i32(n)\"]")?;
    }
    Ok(LaunchSpec {
        kernel: kernel.into(),
        grid: extent("grid", "[\"ceil_div(n, 256)\"]")?,
        block: extent("block", "[256]")?,
        shared: table.read("shared", expr)?,
        args: args.iter().map(|node| arg(node, declared, late)).collect::<Result<_, _>>()?,
        when: table.read("when", expr)?,
        repeat,
        span: node.span,
        call: None,
    })
}

pub(super) fn arg(node: &Node, declared: &Declared, late: &[Late]) -> Result<ArgSpec, SpanError> {
    value(node, 0, &|node, text| word(node, text, declared, late))
}

/// An argument inside `depth` structs, whose strings are read by `word`.
pub(super) fn value(
    node: &Node,
    depth: usize,
    word: &dyn Fn(&Node, &str) -> Result<ArgSpec, SpanError>,
) -> Result<ArgSpec, SpanError> {
    match &node.content {
        Content::List(_) if depth == MAX_STRUCT_DEPTH => {
            let fault = node.fault(format!("structs nest over {MAX_STRUCT_DEPTH} deep"));
            Err(fault.help("flatten them"))
        }
        Content::List(_) => {
            let fields = node.filled_list()?.iter().map(|field| value(field, depth + 1, word));
            fields.collect::<Result<_, _>>().map(ArgSpec::Struct)
        }
        Content::Number(value) => {
            let dtype = if matches!(value, crate::expr::Value::Int(_)) { "i32" } else { "f32" };
            Err(untyped(node, &value.to_string(), dtype))
        }
        Content::Bool(truth) => Err(untyped(node, &truth.to_string(), "bool")),
        _ => word(node, node.string()?.trim_end()),
    }
}

pub(super) fn word(
    node: &Node,
    text: &str,
    declared: &Declared,
    late: &[Late],
) -> Result<ArgSpec, SpanError> {
    let (name, rest) = split_identifier(text.trim_start());
    let rest = rest.trim_start();
    let whole = node.string()?;
    let inner = |inner: &str| {
        let start = text.len() - rest.len() + 1;
        let expr = Expr::parse(inner, node.span.part(whole, start..start + inner.len()))?;
        declared.names.check(expr, &node.key, late)
    };
    if let Some(inside) = rest.strip_prefix('(').filter(|_| !name.is_empty()) {
        if dtype::named(name).is_none() && node.expr().is_ok() {
            return Err(untyped(node, text, "i32"));
        }
        let dtype = dtype::parse(name, node.span)?;
        let Some(inside) = inside.strip_suffix(')') else {
            let fault = node.fault(format!("`{text}` does not end with `)`"));
            return Err(fault.help(format!("the whole expression goes inside `{name}(…)`")));
        };
        let expr = inner(inside)?;
        if expr.names().is_empty() {
            expr.bits(&Scope::default(), dtype)?;
        }
        return Ok(ArgSpec::Scalar(dtype, expr));
    }
    if matches!(text.trim(), "null" | "nullptr") {
        return Ok(ArgSpec::Null);
    }
    let is_number = name.is_empty() || declared.names.contains(name);
    if is_number && !declared.buffers.contains_key(name) && node.expr().is_ok() {
        return Err(untyped(node, text, "i32"));
    }
    if name.is_empty() || !(rest.is_empty() || rest.starts_with('+')) {
        return Err(node.fault(format!("`{text}` is not an argument")).help(FORMS));
    }
    let (index, _) = buffers::named(declared.buffers, name, node.span)?;
    Ok(ArgSpec::Buffer(index, rest.strip_prefix('+').map(inner).transpose()?))
}

fn untyped(node: &Node, text: &str, dtype: &str) -> SpanError {
    let fault = node.fault(format!("the scalar `{text}` has no dtype"));
    fault.help(format!("give it the kernel's type, as in \"{dtype}({text})\""))
}
