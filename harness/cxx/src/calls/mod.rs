//! The entries through which a worker calls a spec's `[[call]]` functions, and their types.
//!
//! An entry is a C function that takes a pointer to each argument. Where the function comes from
//! source, the compiler resolves the name as in the user's own code, and the entry records the
//! parameters' types. [`fit`] checks those, or the ones in a library's mangled name.

mod fit;
mod types;

pub use fit::{describe, fit, recorded};
pub use types::{Type, parameters};

use crate::sources::line_directive;
use std::fmt::Write;
use std::path::Path;
use warpdiff_hal::{Argument, Build, Call, Success};
use warpdiff_numerics::Dtype;

const HEADER: &str = include_str!("../../include/entry.h");

/// The name of the entry for this index of a build's `calls`.
pub fn entry_name(index: usize) -> String {
    format!("warpdiff_call_{index}")
}

/// The text that follows a source, in the same translation unit. A compiler's error in it has the
/// spec's line.
pub fn entries(calls: &[Call]) -> String {
    let mut text = header();
    for (index, call) in calls.iter().enumerate() {
        let (function, line) = (&call.function, line_directive(call.place.line, &call.place.file));
        let arguments = |strictness: &str, frame: &str| {
            let each = (1..).zip(&call.arguments).map(|(at, argument)| {
                let (shape, layout) = (shape(argument), layout(argument));
                format!("warpdiff_entry::wd_argument<{index}, {at}, {shape}, {strictness}{layout}>{{{frame}}}")
            });
            each.collect::<Vec<_>>().join(", ")
        };
        // Among overloads, one whose types are the spec's own comes first. Failing that any will do,
        // so that the error can say which argument is wrong.
        let mut strictness = "0".to_owned();
        if !call.arguments.is_empty() {
            let (trial, given) = (format!("wd_resolves_{index}"), arguments("wd_level", "nullptr"));
            _ = writeln!(
                text,
                "{line}template <int wd_level> decltype(void({function}({given})), char()) {trial}(int); \
                 template <int> long {trial}(long);"
            );
            strictness =
                format!("(sizeof({trial}<2>(0)) == 1 ? 2 : sizeof({trial}<1>(0)) == 1 ? 1 : 0)");
        }
        let given = arguments(&strictness, "wd_given");
        let body =
            format!("(void)({function}({given}), warpdiff_entry::wd_keeper<{index}>{{wd_given}});");
        _ = writeln!(text, "{line}{}", entry(index, &body));
    }
    text
}

/// A file of entries for functions in a shared library. Each has its lowered name, and the types of
/// its parameters where that name gives them.
pub fn library_entries(functions: &[(Call, String, Vec<Type>)]) -> String {
    let mut text = format!("#include <dlfcn.h>\n#include <stdint.h>\n{}", header());
    for (index, (call, lowered, parameters)) in functions.iter().enumerate() {
        let (mut body, mut types, mut values) = (String::new(), Vec::new(), Vec::new());
        for (at, argument) in call.arguments.iter().enumerate() {
            _ = write!(body, "typedef {} T{at}; ", c_type(argument));
            let by_reference = parameters.get(at).is_some_and(|found| found.is_reference);
            types.push(format!("T{at}{}", if by_reference { "&" } else { "" }));
            values.push(format!("*(T{at}*)wd_given->wd_args[{at}]"));
        }
        let result = match call.success {
            Success::Truth(_) => "bool",
            Success::Value(value) if i32::try_from(value).is_err() => "int64_t",
            _ => "int",
        };
        _ = write!(
            body,
            "wd_given->wd_result = (({result} (*)({}))dlsym(wd_given->wd_library, {lowered:?}))({});",
            types.join(", "),
            values.join(", ")
        );
        _ = writeln!(text, "{}", entry(index, &body));
    }
    text
}

/// The linker's options for a build's `libraries`, which follow its sources.
pub fn link_options(build: &Build) -> Vec<String> {
    let options = |library: &Path| match library.parent().filter(|_| library.is_absolute()) {
        Some(folder) => {
            let run_path = ["-Xlinker", "-rpath", "-Xlinker"].map(String::from);
            let name = library.file_name().unwrap_or_default().display();
            let folder = folder.display();
            [&run_path[..], &[folder.to_string(), format!("-L{folder}"), format!("-l:{name}")]]
                .concat()
        }
        None if library.to_string_lossy().contains(".so") => {
            vec![format!("-l:{}", library.display())]
        }
        None => vec![format!("-l{}", library.display())],
    };
    build.libraries.iter().flat_map(|library| options(library)).collect()
}

fn header() -> String {
    format!("\n{}{HEADER}", line_directive(1, Path::new("warpdiff/entry.h")))
}

fn entry(index: usize, body: &str) -> String {
    format!(
        "extern \"C\" __attribute__((visibility(\"default\"))) void {}(warpdiff_entry::wd_frame* wd_given) \
         {{ warpdiff_entry::wd_guard(wd_given, [&] {{ {body} }}); }}",
        entry_name(index)
    )
}

/// See `wd_shape`.
fn shape(argument: &Argument) -> usize {
    const POINTER: usize = 1 << 24;
    let [signed, unsigned, float, boolean, class] = [1, 2, 3, 4, 5].map(|kind: usize| kind << 20);
    let number = |dtype: Dtype| {
        let kind = match dtype.int_range() {
            _ if dtype == Dtype::Bool => boolean,
            Some((least, _)) if least < 0 => signed,
            Some(_) => unsigned,
            None if dtype.size() < 4 => class,
            None => float,
        };
        kind + dtype.size()
    };
    match argument {
        Argument::Scalar(dtype) => number(*dtype),
        Argument::Struct(_) => class + argument.size(),
        Argument::Buffer { dtype: Some(dtype), .. } | Argument::HostScalar(dtype) => {
            POINTER + number(*dtype)
        }
        Argument::Pointers { targets, .. } => {
            POINTER + targets.iter().map(shape).find(|&shape| shape != POINTER).unwrap_or(0)
        }
        _ => POINTER,
    }
}

/// The last of `wd_argument`'s template arguments, for a struct.
fn layout(argument: &Argument) -> String {
    let Argument::Struct(members) = argument else { return String::new() };
    let list = |members: Vec<&Argument>| {
        let shapes = Vec::from_iter(members.into_iter().map(|member| shape(member).to_string()));
        format!("warpdiff_entry::wd_members<{}>", shapes.join(", "))
    };
    let flat = argument.fields().into_iter().map(|(_, field)| field);
    format!(
        ", warpdiff_entry::wd_struct<{}, {}>",
        list(members.iter().collect()),
        list(flat.collect())
    )
}

/// A type that is passed as the argument's own is.
fn c_type(argument: &Argument) -> String {
    match argument {
        Argument::Scalar(dtype) => number_type(*dtype),
        Argument::Struct(members) => {
            let member = |(at, member)| format!("{} m{at}; ", c_type(member));
            format!("struct {{ {}}}", members.iter().enumerate().map(member).collect::<String>())
        }
        _ => "void*".to_owned(),
    }
}

/// A dtype in plain C++. A float of under 32 bits has only its bits there.
pub fn number_type(dtype: Dtype) -> String {
    match dtype {
        Dtype::F64 => "double".into(),
        Dtype::F32 => "float".into(),
        Dtype::Bool => "bool".into(),
        _ if dtype.int_range().is_some_and(|(least, _)| least < 0) => {
            format!("int{}_t", 8 * dtype.size())
        }
        _ => format!("uint{}_t", 8 * dtype.size()),
    }
}
