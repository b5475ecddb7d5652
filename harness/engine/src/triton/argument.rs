//! A launch's arguments, as Triton's own launcher would pass them.

use super::views::{Home, View};
use serde::Deserialize;
use warpdiff_numerics::Dtype;
use warpdiff_suite::Arg;
use warpdiff_vendors::sim::TensorMap;
use warpdiff_worker::Storage;

/// One parameter's value. A tensor is an index into the launch's.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) enum Argument {
    Tensor(usize),
    Null,
    Scalar {
        dtype: Dtype,
        bits: u64,
    },
    /// A tensor descriptor on sm_90. The axes are innermost first.
    TensorMap {
        tensor: usize,
        element: u32,
        lengths: Vec<u64>,
        /// In bytes, for each axis but the first.
        strides: Vec<u64>,
        tile: Vec<u32>,
        swizzle: u32,
        fills_nan: bool,
    },
}

impl Argument {
    pub fn resolve(
        &self,
        views: &[&View],
        homes: &[Home],
        storages: &[Storage],
    ) -> Result<Arg, String> {
        let pointer = |tensor: usize| {
            let (view, home) = views.get(tensor).zip(homes.get(tensor)).ok_or("no such tensor")?;
            let offset = (view.address - home.start) as usize / storages[home.storage].dtype.size();
            Ok::<_, String>(Arg::Buffer { index: home.storage, offset })
        };
        match *self {
            Self::Tensor(tensor) => pointer(tensor),
            Self::Null => Ok(Arg::Null),
            Self::Scalar { dtype, bits } => Ok(Arg::Scalar { dtype, bits }),
            Self::TensorMap {
                tensor,
                element,
                swizzle,
                fills_nan,
                ref lengths,
                ref strides,
                ref tile,
            } => {
                let map = TensorMap::tiled(element, lengths, strides, tile, swizzle, fills_nan)?;
                // Its first two words are the address, which only the device knows.
                let rest = map.words().into_iter().skip(2);
                let rest = rest.map(|word| Arg::Scalar { dtype: Dtype::U32, bits: word.into() });
                Ok(Arg::Struct([pointer(tensor)?].into_iter().chain(rest).collect()))
            }
        }
    }
}
