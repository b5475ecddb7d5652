//! `[host]`.

use super::names::{Late, Names};
use super::node::{Node, Table};
use super::{Declared, dtype, file, launch};
use crate::error::{Source, SpanError};
use crate::launch::ArgSpec;
use crate::target::{Layer, Selector, preprocessor};
use crate::{Host, HostCall, HostParameter};
use warpdiff_hal::Role;
use warpdiff_numerics::Dtype;

const KEYS: [&str; 4] = ["source", "setup", "oracle", "normalize"];

/// Declares `setup`'s scalars, which `[derived]` may use.
pub(super) fn declare_scalars(top: Table, names: &mut Names) -> Result<(), SpanError> {
    if let Some(setup) = top.read("host", |host| host.table(&KEYS))?.and_then(|h| h.get("setup")) {
        for scalar in call_table(setup)?.entries_of("scalars")? {
            names.declare(scalar, Some(Late::SetupScalar))?;
        }
    }
    Ok(())
}

pub(super) fn host(
    node: &Node,
    declared: &Declared,
    layers: &[Layer],
    source: &Source,
) -> Result<Host, SpanError> {
    let table = node.table(&KEYS)?;
    if KEYS[1..].iter().all(|key| table.get(key).is_none()) {
        let fault = node.fault("[host] names no function");
        return Err(fault.help("add `oracle`, `setup` or `normalize`"));
    }
    let call = |key| table.read(key, |node| call(node, declared, source));
    let (include, defines) =
        preprocessor(layers.iter().filter(|l| l.selector == Selector::default()));
    Ok(Host {
        source: file(table.need("source", "\"name.host.cpp\"")?, source)?,
        include,
        defines,
        setup: call("setup")?,
        oracle: call("oracle")?,
        normalize: call("normalize")?,
    })
}

fn call_table(node: &Node) -> Result<Table<'_>, SpanError> {
    let example = "`{ function = \"name\", args = [\"x\", \"y\", \"i32(n)\"] }`";
    node.entries().map_err(|_| node.mistyped("a table", example))?;
    let keys = ["function", "args", "scalars"];
    node.table(if node.key == "setup" { &keys } else { &keys[..2] })
}

fn call(node: &Node, declared: &Declared, source: &Source) -> Result<HostCall, SpanError> {
    let table = call_table(node)?;
    let results = table.entries_of("scalars")?;
    let mut call = HostCall {
        function: table.need("function", "\"name\"")?.text()?.into(),
        place: source.place(node.span),
        parameters: Vec::new(),
        scalars: Vec::new(),
    };
    let args = table.need("args", "[\"x\", \"y\", \"i32(n)\"]")?;
    for arg in args.list()? {
        let parameter = match arg.text().ok().and_then(|text| text.strip_prefix('&')) {
            Some(name) => result(arg, name.trim(), results)?,
            None => parameter(arg, node.key == "setup", declared, &mut call)?,
        };
        call.parameters.push(parameter);
    }

    let lacks = |arg: String| {
        let fault = args.fault(format!("`{}` must write `{}`", node.key, arg.trim_matches('&')));
        Err(fault.help(format!("add \"{arg}\" to its `args`")))
    };
    for scalar in results {
        if !call.parameters.contains(&result(scalar, &scalar.key, results)?) {
            return lacks(format!("&{}", scalar.key));
        }
    }
    for (index, (name, buffer)) in declared.buffers.iter().enumerate() {
        if node.key == "oracle" && buffer.role.is_output() && !call.takes(index) {
            return lacks(name.clone());
        }
    }
    Ok(call)
}

fn result(arg: &Node, name: &str, results: &[Node]) -> Result<HostParameter, SpanError> {
    let Some(result) = results.iter().find(|result| result.key == name) else {
        let fault = arg.fault(format!("`{name}` is not one of this function's `scalars`"));
        let fault =
            fault.help(format!("only `setup` has them: `scalars = {{ {name} = \"i32\" }}`"));
        return Err(fault.suggest(name, results.iter().map(|result| result.key.as_str())));
    };
    let dtype = native(dtype::parse(result.text()?, result.span)?, result)?;
    Ok(HostParameter::Result { name: name.into(), dtype })
}

fn parameter(
    arg: &Node,
    in_setup: bool,
    declared: &Declared,
    call: &mut HostCall,
) -> Result<HostParameter, SpanError> {
    let late: &[Late] = if in_setup { &[] } else { &[Late::SetupScalar] };
    match launch::arg(arg, declared, late)? {
        ArgSpec::Scalar(dtype, expr) => {
            call.scalars.push((dtype, expr));
            Ok(HostParameter::Scalar(native(dtype, arg)?))
        }
        ArgSpec::Buffer(index, None) => match &declared.buffers[index] {
            buffer if buffer.role == Role::Scratch => Err(arg
                .fault("a host function can't take a `scratch` buffer")
                .help("it can allocate its own memory")),
            buffer if buffer.role == Role::Out && in_setup => Err(arg
                .fault("`setup` can't take an `out` buffer")
                .help("to fill it first, make its role \"inout\"")),
            buffer => Ok(HostParameter::Buffer { index, dtype: buffer.dtype, role: buffer.role }),
        },
        _ => Err(arg
            .fault("a host function takes only whole buffers and scalars")
            .help("pass an offset, or a struct's fields, as scalars")),
    }
}

/// The dtype, if plain C++ has it.
fn native(dtype: Dtype, node: &Node) -> Result<Dtype, SpanError> {
    if dtype.is_float() && dtype.size() < 4 {
        let fault = node.fault(format!("a host function's scalar can't be {dtype}"));
        return Err(fault.help("use f32 or f64"));
    }
    Ok(dtype)
}
