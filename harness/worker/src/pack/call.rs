//! Laying out a call's arguments. Their types were checked when it was built.

use super::append;
use warpdiff_hal::arena::Region;
use warpdiff_hal::{Argument, Call, Fault, Kind, PackedArg, PackedLaunch};
use warpdiff_numerics::Dtype;
use warpdiff_suite::{Arg, Launch};

/// The call at this index of the module's. An array of pointers is packed as its elements, and a
/// pointer to a scalar as the scalar.
pub(super) fn pack(
    launch: &Launch,
    index: usize,
    call: &Call,
    regions: &[Region],
) -> Result<PackedLaunch, Fault> {
    let pack = |(at, (arg, argument)): (usize, (&Arg, &Argument))| {
        let mut packed = PackedArg::default();
        match (arg, argument) {
            (&Arg::Scalar { dtype, bits }, &Argument::Scalar(taken)) => {
                let bits = converted(bits, dtype, taken).ok_or_else(|| {
                    let why = format!(
                        "argument {at} of `{}` is {}, which its parameter of type {taken} can't hold",
                        call.function,
                        dtype.format(bits)
                    );
                    Fault::located(Kind::Spec, vec![call.place.clone()], why)
                })?;
                append(&Arg::Scalar { dtype: taken, bits }, regions, &mut packed);
            }
            _ => append(arg, regions, &mut packed),
        }
        Ok(packed)
    };
    let args = (1..).zip(launch.args.iter().zip(&call.arguments)).map(pack);
    let args = args.collect::<Result<_, Fault>>()?;
    Ok(PackedLaunch { kernel: index, grid: [1; 3], block: [1; 3], shared: 0, args })
}

/// The same number in another dtype, if that has it. A float is only ever widened.
fn converted(bits: u64, from: Dtype, to: Dtype) -> Option<u64> {
    let value = match from {
        _ if from == to => return Some(bits),
        _ if from.is_float() => return Some(to.encode(from.decode(bits))),
        Dtype::I64 => i128::from(bits as i64),
        Dtype::U64 => i128::from(bits),
        _ => from.decode(bits) as i128,
    };
    let (least, greatest) = to.int_range()?;
    (least..=greatest).contains(&value).then(|| to.encode_int(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Dtype::*;

    #[test]
    fn a_scalar_keeps_its_value_or_is_refused() {
        assert_eq!(converted(u64::from(-2i32 as u32), I32, I64), Some(-2i64 as u64));
        assert_eq!(converted(7, I32, U64), Some(7));
        assert_eq!(converted(0.1f32.to_bits().into(), F32, F64), Some(f64::from(0.1f32).to_bits()));
        assert_eq!(converted(u64::from(-1i32 as u32), I32, U64), None);
        assert_eq!(converted(1 << 31, U32, I32), None);
        assert_eq!(converted(1 << 63, U64, I64), None);
    }
}
