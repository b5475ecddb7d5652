//! Finding a call's function in a shared library from the user's own build.

use warpdiff_cxx::calls::{self, Type};
use warpdiff_hal::{Argument, Call, Fault, Kind, SharedLibrary, Success, shown_path};
use warpdiff_image::functions::{self, Function};

/// A call as it is made, its function's lowered name, and the parameters that this name gives.
type Resolved = (Call, String, Vec<Type>);

/// Each call's function, and a warning of whatever can't be checked.
pub(super) fn resolve(
    library: &SharedLibrary,
    calls: &[Call],
) -> Result<(Vec<Resolved>, Vec<String>), Fault> {
    let file = shown_path(&library.path);
    let all = functions::all(&library.bytes).map_err(|why| {
        Fault::new(Kind::Spec, format!("can't call a function in {file}: {why}"))
            .help("a [[call]] needs source, or a shared library")
    })?;
    let (mut resolved, mut warnings) = (Vec::new(), Vec::new());
    for call in calls {
        let overloads = functions::overloads(&all, &call.function)
            .map_err(|fault| fault.within(&file).at(call.place.clone()))?;
        let (mut fitted, lowered, parameters) = choose(call, &overloads)?;
        let is_narrow = |argument: &Argument| matches!(argument, Argument::Scalar(dtype) if dtype.is_float() && dtype.size() < 4);
        if fitted.values().any(is_narrow) {
            let why = format!(
                "how `{}` takes a float of under 32 bits depends on its type's definition",
                call.function
            );
            return Err(Fault::located(Kind::Unsupported, vec![call.place.clone()], why).help(WRAP));
        }
        let has_struct = call.arguments.iter().any(|it| matches!(it, Argument::Struct(_)));
        let unchecked = match lowered.starts_with("_Z") {
            false => Some("has a C name, so `args` can't be checked against its parameters"),
            true => has_struct.then_some("takes a struct, whose members its name does not give"),
        };
        let warning = |what| format!("`{}` in {file} {what}\nhelp: {WRAP}", call.function);
        warnings.extend(unchecked.map(warning));
        if fitted.success == Success::ByType {
            fitted.success = Success::Any;
        }
        resolved.push((fitted, lowered, parameters));
    }
    Ok((resolved, warnings))
}

const WRAP: &str =
    "make `source` a file that includes its header, and list the library in `libraries`";

/// The one overload that takes the arguments unchanged, or else the one that takes them at all.
fn choose(call: &Call, overloads: &[&Function]) -> Result<Resolved, Fault> {
    let fault = |kind, why: String| Fault::located(kind, vec![call.place.clone()], why);
    let fit = |function: &&Function| {
        let lowered = function.lowered.clone();
        if !function.is_cpp() {
            return Ok((call.clone(), lowered, Vec::new()));
        }
        let parameters =
            function.declaration().as_deref().and_then(calls::parameters).ok_or_else(|| {
                fault(
                    Kind::Unsupported,
                    format!("can't read the parameters in the name `{lowered}`"),
                )
                .help(WRAP)
            })?;
        Ok::<_, Fault>((calls::fit(call, &parameters)?, lowered, parameters))
    };
    if let [only] = overloads {
        return fit(only);
    }
    let mut fitting = Vec::from_iter(overloads.iter().filter_map(|function| fit(function).ok()));
    if fitting.iter().any(|(fitted, ..)| fitted == call) {
        fitting.retain(|(fitted, ..)| fitted == call);
    }
    let how_many = match fitting.len() {
        1 => return Ok(fitting.remove(0)),
        0 => "no",
        _ => "more than one",
    };
    let why = format!("{how_many} overload of `{}` takes these `args`", call.function);
    let listed = overloads.iter().map(|function| {
        format!("`{}` is {}", function.lowered, function.declaration().unwrap_or("a C name".into()))
    });
    Err(listed.fold(fault(Kind::Spec, why), Fault::note).help("`function` may be a lowered name"))
}
