//! The sizes and arguments of a test's launches, calls and host functions in a case.

use super::Test;
use crate::error::SpanError;
use crate::expr::{Expr, ITERATION, Scope, Value, WARP_SIZE};
use crate::launch::{Arg, ArgSpec, Launch, LaunchSpec, extent};
use crate::{HostCall, Params, Recipe, SpecError, Target};
use warpdiff_hal::{Argument, Call};

const MAX_REPEAT: u64 = 100_000;
const MAX_SLICES: usize = 1 << 20;

impl Test {
    /// The launches in order. `scalars` are those that `setup` wrote.
    pub fn launches(
        &self,
        target: &Target,
        recipe: &Recipe,
        scalars: &Params,
    ) -> Result<Vec<Launch>, SpecError> {
        let scope = |iteration: Option<u64>| {
            let width = (WARP_SIZE, Value::Int(target.warp_size.into()));
            let iteration = iteration.map(|count| (ITERATION, Value::Int(count.into())));
            self.space.scope(&recipe.params, named(scalars).chain([width]).chain(iteration))
        };
        let error = |fault, iteration: Option<u64>| {
            let mut values = recipe.params.clone();
            values.extend(scalars.clone());
            values.extend(iteration.map(|n| (ITERATION.into(), crate::Number::Int(n as i64))));
            self.error(fault, &values)
        };
        let (mut launches, outer) = (Vec::new(), scope(None));
        for (index, spec) in self.launches_on(target)?.iter().enumerate() {
            let launch = |scope: &Scope| self.launch(spec, spec.call.map(|_| index), scope);
            let Some(repeat) = &spec.repeat else {
                launches.extend(launch(&outer).map_err(|fault| error(fault, None))?);
                continue;
            };
            // A `when` that does not need `iteration` guards `repeat` too.
            if matches!(spec.is_wanted(&outer), Ok(false)) {
                continue;
            }
            for iteration in 0..repeats(repeat, &outer).map_err(|fault| error(fault, None))? {
                let launch = launch(&scope(Some(iteration)));
                launches.extend(launch.map_err(|fault| error(fault, Some(iteration)))?);
            }
        }
        Ok(launches)
    }

    fn launch(
        &self,
        spec: &LaunchSpec,
        call: Option<usize>,
        scope: &Scope,
    ) -> Result<Option<Launch>, SpanError> {
        if !spec.is_wanted(scope)? {
            return Ok(None);
        }
        let shared = spec.shared.as_ref().map(|bytes| bytes.count(scope, "`shared`", 0));
        Ok(Some(Launch {
            kernel: spec.kernel.clone(),
            grid: extent(&spec.grid, "`grid`", scope)?,
            block: extent(&spec.block, "`block`", scope)?,
            shared: shared.transpose()?.unwrap_or(0),
            args: self.args(&spec.args, scope)?,
            place: self.source.place(spec.span),
            call,
        }))
    }

    fn args(&self, specs: &[ArgSpec], scope: &Scope) -> Result<Vec<Arg>, SpanError> {
        specs.iter().map(|spec| self.arg(spec, scope)).collect()
    }

    fn arg(&self, spec: &ArgSpec, scope: &Scope) -> Result<Arg, SpanError> {
        match *spec {
            ArgSpec::Null | ArgSpec::Stream => Ok(Arg::Null),
            ArgSpec::Host(ref inner) | ArgSpec::Cast(ref inner) => self.arg(inner, scope),
            ArgSpec::Struct(ref parts) | ArgSpec::Pointers(ref parts) => {
                self.args(parts, scope).map(Arg::Struct)
            }
            ArgSpec::Scalar(dtype, ref expr) => {
                expr.bits(scope, dtype).map(|bits| Arg::Scalar { dtype, bits })
            }
            ArgSpec::Buffer(index, None) => Ok(Arg::Buffer { index, offset: 0 }),
            ArgSpec::Buffer(index, Some(ref expr)) => {
                self.offset(index, expr, scope).map(|offset| Arg::Buffer { index, offset })
            }
            ArgSpec::Slices(index) => self.slices(index, scope).map(Arg::Struct),
        }
    }

    fn slices(&self, index: usize, scope: &Scope) -> Result<Vec<Arg>, SpanError> {
        let buffer = &self.buffers[index];
        let shape = buffer.shape(scope)?;
        let (&count, rest) = shape.split_first().unwrap_or((&1, &[]));
        if count > MAX_SLICES {
            let cause =
                format!("{count} pointers into this buffer are over the limit of {MAX_SLICES}");
            return Err(buffer.span.fault(cause).help("shorten its first axis"));
        }
        let stride: usize = rest.iter().product();
        Ok((0..count).map(|slice| Arg::Buffer { index, offset: slice * stride }).collect())
    }

    /// The `[[call]]` tables, with the types of their arguments on a target.
    pub(super) fn calls(&self, target: &Target) -> Result<Vec<Call>, SpecError> {
        let call = |spec: &LaunchSpec| {
            Some(Call {
                success: spec.call?,
                function: spec.kernel.clone(),
                arguments: spec.args.iter().map(|arg| self.argument(arg, target)).collect(),
                place: self.source.place(spec.span),
            })
        };
        Ok(self.launches_on(target)?.iter().filter_map(call).collect())
    }

    fn argument(&self, spec: &ArgSpec, target: &Target) -> Argument {
        let all = |specs: &[ArgSpec]| specs.iter().map(|it| self.argument(it, target)).collect();
        let buffer = |index: usize| {
            let name = self.buffers.keys()[index].clone();
            let dtype = Some(self.dtype_on(&name, target));
            Argument::Buffer { name, dtype, on_host: false }
        };
        match spec {
            ArgSpec::Null => Argument::Null,
            ArgSpec::Stream => Argument::Stream,
            ArgSpec::Scalar(dtype, _) => Argument::Scalar(*dtype),
            ArgSpec::Struct(fields) => Argument::Struct(all(fields)),
            ArgSpec::Buffer(index, _) => buffer(*index),
            ArgSpec::Pointers(parts) => Argument::Pointers { targets: all(parts), on_host: false },
            ArgSpec::Slices(index) => {
                Argument::Pointers { targets: vec![buffer(*index)], on_host: false }
            }
            ArgSpec::Host(inner) => match self.argument(inner, target) {
                Argument::Buffer { name, dtype, .. } => {
                    Argument::Buffer { name, dtype, on_host: true }
                }
                Argument::Pointers { targets, .. } => Argument::Pointers { targets, on_host: true },
                Argument::Scalar(dtype) => Argument::HostScalar(dtype),
                other => other,
            },
            ArgSpec::Cast(inner) => match self.argument(inner, target) {
                Argument::Buffer { name, on_host, .. } => {
                    Argument::Buffer { name, dtype: None, on_host }
                }
                other => other,
            },
        }
    }

    /// As in C, a pointer may be at the end of its buffer but not past it.
    fn offset(&self, index: usize, expr: &Expr, scope: &Scope) -> Result<usize, SpanError> {
        let buffer = self.buffers.get_index(index);
        let (name, buffer) = buffer.ok_or_else(|| expr.span.fault("there is no such buffer"))?;
        let offset = expr.count(scope, &format!("the offset into `{name}`"), 0)?;
        let length: usize = buffer.shape(scope)?.iter().product();
        if offset > length as u64 {
            let cause = format!("the offset {offset} is outside `{name}`, of {length} elements");
            return Err(expr.span.fault(cause).help("an offset counts elements, not bytes"));
        }
        Ok(offset as usize)
    }

    /// The bits of each scalar parameter of `call`, in order.
    pub fn host_scalars(
        &self,
        call: &HostCall,
        recipe: &Recipe,
        scalars: &Params,
    ) -> Result<Vec<u64>, SpecError> {
        let scope = self.space.scope(&recipe.params, named(scalars));
        let bits = call.scalars.iter().map(|(dtype, expr)| expr.bits(&scope, *dtype));
        bits.collect::<Result<_, _>>().map_err(|fault| self.error(fault, &recipe.params))
    }
}

/// What `setup` wrote, as names for a scope.
fn named(scalars: &Params) -> impl Iterator<Item = (&str, Value)> {
    scalars.iter().map(|(name, &number)| (name.as_str(), number.into()))
}

fn repeats(repeat: &Expr, scope: &Scope) -> Result<u64, SpanError> {
    match repeat.count(scope, "`repeat`", 0)? {
        count @ ..=MAX_REPEAT => Ok(count),
        count => Err(repeat
            .span
            .fault(format!("`repeat` is {count}, over the limit of {MAX_REPEAT}"))
            .help("a few repeats show the same faults as many")),
    }
}
