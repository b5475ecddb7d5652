//! `[[call]]`, and the arguments that only a host function can take.

use super::launch::{self, LATE};
use super::names::Late;
use super::node::{Content, Node};
use super::{Declared, buffers};
use crate::error::SpanError;
use crate::expr::split_identifier;
use crate::launch::{ArgSpec, LaunchSpec};
use std::collections::HashMap;
use warpdiff_hal::Success;

pub(super) fn calls(node: &Node, declared: &Declared) -> Result<Vec<LaunchSpec>, SpanError> {
    let calls = launch::steps(node, declared, call)?;
    if let Some((name, _)) = declared.buffers.iter().find(|(_, buffer)| buffer.symbol.is_some()) {
        let help = "a called function fills its own variables: remove `symbol`, and pass the \
                    buffer as an argument";
        return Err(calls[0].span.fault(format!("`{name}` has a `symbol`")).help(help));
    }
    let mut homes = HashMap::new();
    for call in &calls {
        for (index, on_host) in call.args.iter().flat_map(ArgSpec::buffers) {
            if *homes.entry(index).or_insert(on_host) != on_host {
                let name = declared.buffers.get_index(index).map_or("", |(name, _)| name);
                let cause = format!("`{name}` is passed both as host and as device memory");
                let help = format!("write \"host({name})\" everywhere, or nowhere");
                return Err(call.span.fault(cause).help(help));
            }
        }
    }
    Ok(calls)
}

fn call(node: &Node, declared: &Declared) -> Result<LaunchSpec, SpanError> {
    let table = node.table(&["function", "args", "success", "when", "repeat"])?;
    let repeat = table.read("repeat", |node| declared.names.expr(node, &LATE[..2]))?;
    let late = if repeat.is_some() { &LATE } else { &LATE[..2] };
    let function = table.need("function", "\"softmax\"")?;
    if function.text()?.contains(['\n', '\r', ';', '{', '}', '#', '"', '/', '\\']) {
        let fault = function.fault("this is not the name of a function");
        return Err(fault.help("write it as C++ does: \"ops::softmax<float>\""));
    }
    let args = table.read("args", Node::list)?.unwrap_or_default();
    let reader = Reader { declared, late };
    Ok(LaunchSpec {
        kernel: function.text()?.into(),
        grid: Vec::new(),
        block: Vec::new(),
        shared: None,
        args: args.iter().map(|node| reader.arg(node)).collect::<Result<_, _>>()?,
        when: table.read("when", |node| declared.names.expr(node, late))?,
        repeat,
        span: node.span,
        call: Some(table.read("success", success)?.unwrap_or(Success::ByType)),
    })
}

fn success(node: &Node) -> Result<Success, SpanError> {
    let value = match &node.content {
        Content::String(word) if word == "any" => return Ok(Success::Any),
        Content::Bool(truth) => return Ok(Success::Truth(*truth)),
        _ => node.constant().ok().and_then(|value| value.whole()),
    };
    value.and_then(|value| i64::try_from(value).ok()).map(Success::Value).ok_or_else(|| {
        let fault = node.fault("`success` is not a value that a function returns");
        fault.help("write a whole number, `true`, `false` or \"any\"")
    })
}

struct Reader<'a> {
    declared: &'a Declared<'a>,
    late: &'a [Late],
}

impl Reader<'_> {
    fn arg(&self, node: &Node) -> Result<ArgSpec, SpanError> {
        match node.content {
            Content::Table(_) => self.pointers(node),
            Content::String(ref text) => self.word(node, text.trim_end()),
            _ => launch::value(node, 0, &|node, text| self.field(node, text)),
        }
    }

    /// A member of a struct.
    fn field(&self, node: &Node, text: &str) -> Result<ArgSpec, SpanError> {
        match self.word(node, text)? {
            ArgSpec::Host(inner) if matches!(*inner, ArgSpec::Scalar(..)) => Err(node
                .fault("a struct can't point to a scalar")
                .help("use a buffer with `shape = []`")),
            field => Ok(field),
        }
    }

    /// `text` is the start of the node's string, in which what has been read is blanked.
    fn word(&self, node: &Node, text: &str) -> Result<ArgSpec, SpanError> {
        let (name, rest) = split_identifier(text.trim_start());
        let inside = rest.trim_start().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let Some(inside) = inside.filter(|_| matches!(name, "host" | "cast")) else {
            if text.trim() == "stream" && !self.declared.buffers.contains_key("stream") {
                return Ok(ArgSpec::Stream);
            }
            return launch::word(node, text, self.declared, self.late);
        };
        let blanked = " ".repeat(text.len() - 1 - inside.len()) + inside.trim_end();
        let inner = match name {
            "cast" if inside.trim_start().starts_with("host") && inside.contains('(') => {
                self.word(node, &blanked)?
            }
            _ => launch::word(node, &blanked, self.declared, self.late)?,
        };
        match (name, &inner) {
            ("host", ArgSpec::Buffer(..) | ArgSpec::Scalar(..)) => Ok(ArgSpec::Host(inner.into())),
            ("cast", _) if !inner.buffers().is_empty() => Ok(ArgSpec::Cast(inner.into())),
            _ => Err(node
                .fault(format!("`{name}(…)` can't hold `{}`", inside.trim()))
                .help("write \"host(x)\", \"host(f32(1))\", \"cast(x)\" or \"cast(host(x))\"")),
        }
    }

    fn pointers(&self, node: &Node) -> Result<ArgSpec, SpanError> {
        let table = node.table(&["pointers", "host"])?;
        let targets = table.need("pointers", "[\"a\", \"b\"]")?;
        let target = |node: &Node| match self.word(node, node.string()?.trim_end())? {
            target if matches!(target, ArgSpec::Null) || !target.buffers().is_empty() => Ok(target),
            _ => Err(node.fault("this is no pointer into a buffer").help("name a buffer")),
        };
        let array = match targets.content {
            Content::List(_) => ArgSpec::Pointers(
                targets.filled_list()?.iter().map(target).collect::<Result<_, _>>()?,
            ),
            _ => {
                let (index, _) =
                    buffers::named(self.declared.buffers, targets.text()?, targets.span)?;
                ArgSpec::Slices(index)
            }
        };
        let on_host = table.read("host", Node::bool)?.unwrap_or(false);
        Ok(if on_host { ArgSpec::Host(array.into()) } else { array })
    }
}
