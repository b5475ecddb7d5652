//! Whether a call's arguments fit its function's parameters.
//!
//! C++ would convert much that is a mistake in a spec. Here a number may only widen, and a pointer
//! must be to its buffer's own dtype.

use super::types::{Facts, Type, list};
use warpdiff_hal::{Argument, Call, Fault, Kind, Success};
use warpdiff_numerics::Dtype;

/// What starts the name of each function in which an entry records a type.
const RECORD: &str = "warpdiff_entry::wd_type<";

/// The call at this index as it was compiled, given the declarations of the library's functions.
pub fn recorded(index: usize, call: &Call, declarations: &[String]) -> Result<Call, Fault> {
    let records = Vec::from_iter(declarations.iter().filter_map(|text| record(text)));
    let at = |position: usize| {
        let own = records.iter().filter(|(key, _)| *key == [index, position]);
        let mut types = own.map(|(_, found)| found);
        types.next().filter(|first| types.all(|other| other == *first)).cloned()
    };
    let parameters = (1..=call.arguments.len()).map(|position| {
        at(position).ok_or_else(|| {
            let why =
                format!("the type of parameter {position} of `{}` is not known", call.function);
            fault(call, why).help(
                "give all its template arguments, as in \"softmax<float>\". It can't be variadic, \
                 and `flags` must not strip the symbols",
            )
        })
    });
    let mut fitted = fit(call, &parameters.collect::<Result<Vec<_>, _>>()?)?;
    fitted.success = match (call.success, at(0)) {
        (Success::ByType, Some(Type { facts: Some(Facts { is_enum: true, .. }), .. })) => {
            Success::Value(0)
        }
        (Success::ByType | Success::Any, _) => Success::Any,
        (success, Some(_)) => success,
        (_, None) => {
            let why = format!("`{}` returns no integer, `bool` or enumeration", call.function);
            return Err(fault(call, why).help("remove `success`"));
        }
    };
    Ok(fitted)
}

/// The call's index and the position, and the type there.
fn record(declaration: &str) -> Option<([usize; 2], Type)> {
    let (inside, _) = declaration.strip_prefix(RECORD)?.rsplit_once(">()")?;
    let [call, at, is_enum, has_members, size, spelling] = list(inside)[..] else { return None };
    let facts = Facts {
        is_enum: is_enum.parse().ok()?,
        has_members: has_members.parse().ok()?,
        size: size.parse().ok()?,
    };
    let mut found = Type::parse(spelling);
    found.facts = Some(facts);
    Some(([call.parse().ok()?, at.parse().ok()?], found))
}

/// The call with each scalar in its parameter's type, unless an argument does not fit.
pub fn fit(call: &Call, parameters: &[Type]) -> Result<Call, Fault> {
    let function = &call.function;
    let takes = Vec::from_iter(parameters.iter().map(Type::to_string)).join(", ");
    let misfit = |why| fault(call, why).note(format!("it takes ({takes})"));
    if parameters.len() != call.arguments.len() {
        let (taken, given) = (parameters.len(), call.arguments.len());
        return Err(misfit(format!(
            "`{function}` takes {taken} arguments, and `args` has {given}"
        )));
    }
    let arguments =
        (1..).zip(&call.arguments).zip(parameters).map(|((at, argument), parameter)| {
            passed(argument, parameter).ok_or_else(|| {
                let given = describe_one(argument);
                let why = format!(
                    "argument {at} of `{function}` must be `{parameter}`, and `args` gives {given}"
                );
                advice(argument, parameter).into_iter().fold(misfit(why), Fault::help)
            })
        });
    Ok(Call { arguments: arguments.collect::<Result<_, _>>()?, ..call.clone() })
}

fn fault(call: &Call, why: String) -> Fault {
    Fault::located(Kind::Spec, vec![call.place.clone()], why)
}

/// The argument as it is passed.
fn passed(argument: &Argument, parameter: &Type) -> Option<Argument> {
    let fits = match argument {
        _ if parameter.is_output() => false,
        Argument::Scalar(dtype) if parameter.depth == 0 => {
            return scalar(*dtype, parameter).map(Argument::Scalar);
        }
        Argument::Struct(_) if parameter.depth == 0 => {
            let is_alike = |facts: Facts| facts.has_members && facts.size == argument.size();
            parameter.number().is_none()
                && parameter.facts.is_none_or(|facts| !facts.is_enum && is_alike(facts))
        }
        _ => is_pointer_for(argument, parameter, parameter.depth),
    };
    fits.then(|| argument.clone())
}

/// The dtype in which a scalar is passed. Whether its sign allows that is known only in a case.
fn scalar(given: Dtype, parameter: &Type) -> Option<Dtype> {
    let is_integer = |dtype: Dtype| !dtype.is_float() && dtype != Dtype::Bool;
    let taken = match (parameter.number(), parameter.facts) {
        (Some(dtype), _) => dtype,
        (None, Some(Facts { is_enum: true, size, .. })) => {
            let sized =
                Dtype::ALL.into_iter().filter(|&dtype| is_integer(dtype) && dtype.size() == size);
            // An enumeration's values are seldom negative, and then it is an `int`.
            let is_signed = |dtype: &Dtype| dtype.int_range().is_some_and(|(least, _)| least < 0);
            let signed = size >= 4 && is_signed(&given);
            sized.into_iter().find(|dtype| is_signed(dtype) == signed)?
        }
        // A mangled name does not say whether a type is an enumeration.
        (None, None)
            if is_integer(given) && parameter.element().is_none() && parameter.base != "dim3" =>
        {
            if given.size() < 4 {
                Dtype::I32
            } else {
                given
            }
        }
        _ => return None,
    };
    let widens = match taken {
        Dtype::F32 | Dtype::F64 => given.is_float() && given.size() < taken.size(),
        _ if is_integer(taken) => {
            // An enumeration may be narrower than the `i32` that people write for it.
            !given.is_float() && (given.size() <= taken.size() || parameter.number().is_none())
        }
        _ => false,
    };
    (given == taken || widens).then_some(taken)
}

/// Whether the argument suits a pointer with `depth` levels above the parameter's base.
fn is_pointer_for(argument: &Argument, parameter: &Type, depth: usize) -> bool {
    let is_void = parameter.base == "void" && depth == 1;
    match argument {
        Argument::Scalar(_) | Argument::Struct(_) => false,
        _ if depth == 0 => false,
        Argument::Null => true,
        _ if is_void => true,
        Argument::Stream => parameter.is_stream(),
        _ if parameter.is_handle() => false,
        Argument::Buffer { dtype: None, .. } => true,
        Argument::Buffer { dtype: Some(dtype), .. } | Argument::HostScalar(dtype) => {
            depth == 1 && holds(parameter, *dtype)
        }
        Argument::Pointers { targets, .. } => {
            targets.iter().all(|target| is_pointer_for(target, parameter, depth - 1))
        }
    }
}

/// Whether the parameter's base is made of this dtype, as far as can be told.
fn holds(parameter: &Type, dtype: Dtype) -> bool {
    match (parameter.element(), parameter.facts) {
        (Some(_), _) if parameter.base == "char" => matches!(dtype, Dtype::I8 | Dtype::U8),
        (Some(element), _) => element == dtype,
        (None, Some(Facts { is_enum: true, size, .. })) => {
            !dtype.is_float() && size == dtype.size()
        }
        // An incomplete type is a handle, such as a library's.
        (None, Some(Facts { size, .. })) => size > 0 && size.is_multiple_of(dtype.size()),
        (None, None) => true,
    }
}

/// The types of some arguments, in words.
pub fn describe(arguments: &[Argument]) -> String {
    Vec::from_iter(arguments.iter().map(describe_one)).join(", ")
}

fn describe_one(argument: &Argument) -> String {
    match argument {
        Argument::Buffer { name, dtype: Some(dtype), .. } => format!("the {dtype} buffer `{name}`"),
        Argument::Buffer { name, .. } => format!("the buffer `{name}`"),
        Argument::Null => "a null pointer".into(),
        Argument::Stream => "a stream".into(),
        Argument::Scalar(dtype) => format!("a scalar of type {dtype}"),
        Argument::HostScalar(dtype) => format!("a pointer to a scalar of type {dtype}"),
        Argument::Struct(members) => {
            let members = describe(members);
            format!("a struct of {} bytes ({members})", argument.size())
        }
        Argument::Pointers { targets, .. } => {
            let targets = describe(targets);
            format!("an array of pointers ({targets})")
        }
    }
}

fn advice(argument: &Argument, parameter: &Type) -> Option<String> {
    match (argument, parameter.number()) {
        _ if parameter.is_stream() => {
            Some("write \"stream\", or \"null\" for the default one".into())
        }
        _ if parameter.is_output() => {
            Some("call it from a small function that has the variable".into())
        }
        (Argument::Scalar(_), Some(dtype)) if parameter.depth == 0 => {
            Some(format!("write \"{dtype}(…)\""))
        }
        (Argument::Buffer { name, dtype: Some(_), on_host }, _) if parameter.depth == 1 => {
            let pointer = if *on_host { format!("host({name})") } else { name.clone() };
            Some(format!(
                "if it is meant to see these bytes as that type, write \"cast({pointer})\""
            ))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Dtype::*;

    fn buffer(dtype: Dtype) -> Argument {
        Argument::Buffer { name: "x".into(), dtype: Some(dtype), on_host: false }
    }

    #[test]
    fn a_number_may_only_widen() {
        for (given, parameter, want) in [
            (I32, "int", Some(I32)),
            (I32, "unsigned long", Some(U64)),
            (F32, "double const&", Some(F64)),
            (F16, "__half", Some(F16)),
            (Bool, "int", Some(I32)),
            (I64, "int", None),
            (F64, "float", None),
            (F32, "int", None),
            (I32, "float", None),
            (I32, "bool", None),
            (Bf16, "__half", None),
            (F32, "__half", None),
            (I32, "int&", None),
            (I32, "dim3", None),
            (I64, "float*", None),
        ] {
            let found = passed(&Argument::Scalar(given), &Type::parse(parameter));
            assert_eq!(found, want.map(Argument::Scalar), "{given} for {parameter}");
        }
    }

    #[test]
    fn a_pointer_must_be_to_its_own_dtype() {
        let array = |dtype| Argument::Pointers {
            targets: vec![buffer(dtype), Argument::Null],
            on_host: false,
        };
        for (given, parameter, fits) in [
            (buffer(F32), "float4 const*", true),
            (buffer(F16), "void*", true),
            (buffer(U8), "char*", true),
            (array(F32), "float const* const*", true),
            (array(F32), "void**", true),
            (Argument::Stream, "ihipStream_t*", true),
            (buffer(F32), "double*", false),
            (buffer(I32), "unsigned int*", false),
            (buffer(Bf16), "c10::Half*", false),
            (buffer(F32), "float**", false),
            (buffer(F32), "bool", false),
            (buffer(F32), "CUstream_st*", false),
            (array(F32), "float*", false),
            (array(F32), "int**", false),
            (Argument::Stream, "float*", false),
            (Argument::Null, "long", false),
        ] {
            let found = passed(&given, &Type::parse(parameter));
            assert_eq!(found.is_some(), fits, "{given:?} for {parameter}");
        }
    }
}
