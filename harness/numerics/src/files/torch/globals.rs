//! The names that a file may use, and what each stands for. Any other would be code.
//!
//! They are about those that `torch.load(weights_only=True)` allows.

use super::pickle::{Object, Pickle};
use crate::Dtype;
use crate::files::{Form, FormatError};

/// How many of a file's globals its refusal names.
const NAMED: usize = 5;

/// What a name stands for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Global {
    /// Makes a view of a storage, which has the dtype.
    Tensor,
    /// The same, with the dtype as an argument.
    TensorWithDtype,
    /// Makes a parameter of a tensor, perhaps with attributes.
    Parameter,
    /// Calls another of these, and gives the result attributes.
    WithAttributes,
    /// Makes a dict, of the dict or the pairs that it is given.
    Dict,
    /// Makes an empty dict, whatever it is given.
    DefaultDict,
    Size,
    Complex,
    /// A storage's class or a dtype.
    Elements(Dtype, Form),
    /// Makes a kind of tensor that is not read: its description, and what to save in its place.
    Unsupported(&'static str, &'static str),
    /// Something that holds no tensor or number.
    Other,
}

impl Global {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')? {
            ("torch._utils", function) => match function.strip_prefix("_rebuild_")? {
                "tensor" | "tensor_v2" => Self::Tensor,
                "tensor_v3" => Self::TensorWithDtype,
                "parameter" | "parameter_with_state" => Self::Parameter,
                "sparse_tensor" => Self::Unsupported("a sparse tensor", "to_dense()"),
                "qtensor" => Self::Unsupported("a quantized tensor", "dequantize()"),
                "nested_tensor" => Self::Unsupported("a nested tensor", "unbind()"),
                "meta_tensor_no_storage" => {
                    Self::Unsupported("a meta tensor, with no data", "counterpart on a real device")
                }
                "device_tensor_from_cpu_tensor" => {
                    Self::Unsupported("a tensor of a device with no storage", "cpu()")
                }
                _ => return None,
            },
            ("torch._tensor", "_rebuild_from_type_v2") => Self::WithAttributes,
            ("torch.nn.parameter", "Parameter") => Self::Parameter,
            ("collections", "OrderedDict" | "Counter") => Self::Dict,
            ("collections", "defaultdict") => Self::DefaultDict,
            ("torch", "Size") => Self::Size,
            ("torch.storage", "UntypedStorage") => Self::Elements(Dtype::U8, Form::Plain),
            ("torch.serialization", "_get_layout")
            | ("torch.torch_version", "TorchVersion")
            | ("_codecs", "encode") => Self::Other,
            ("builtins" | "__builtin__", class) => match class {
                "complex" => Self::Complex,
                "dict" => Self::Dict,
                "set" | "frozenset" | "bytes" | "bytearray" => Self::Other,
                // A defaultdict names one of these.
                "list" | "int" | "long" | "float" => Self::Other,
                _ => return None,
            },
            ("torch", name) => {
                let plain = Dtype::ALL.into_iter().find(|&dtype| names(dtype).contains(&name));
                return plain.map_or_else(
                    || Self::in_torch(name),
                    |dtype| Some(Self::Elements(dtype, Form::Plain)),
                );
            }
            _ => return None,
        })
    }

    fn in_torch(name: &str) -> Option<Self> {
        let opaque = |name: &str| Self::Elements(Dtype::U8, Form::Opaque(name.to_owned()));
        Some(match name {
            "complex32" => Self::Elements(Dtype::F16, Form::Complex),
            "complex64" | "ComplexFloatStorage" => Self::Elements(Dtype::F32, Form::Complex),
            "complex128" | "ComplexDoubleStorage" => Self::Elements(Dtype::F64, Form::Complex),
            // These go by their names in a .safetensors file, so that the two can be compared.
            "float8_e8m0fnu" => opaque("F8_E8M0"),
            "float4_e2m1fn_x2" => opaque("F4"),
            "bits8" | "bits1x8" | "bits2x4" | "bits4x2" => opaque(name),
            "QInt8Storage" | "QUInt8Storage" | "QUInt4x2Storage" | "QUInt2x4Storage" => {
                opaque(name)
            }
            "QInt32Storage" => Self::Elements(Dtype::I32, Form::Opaque(name.to_owned())),
            "bits16" => Self::Elements(Dtype::U16, Form::Opaque(name.to_owned())),
            "Tensor" | "device" | "qint8" | "quint8" | "qint32" | "quint4x2" | "quint2x4" => {
                Self::Other
            }
            "per_tensor_affine" | "per_channel_affine" | "per_channel_affine_float_qparams" => {
                Self::Other
            }
            _ => return None,
        })
    }
}

/// PyTorch's name for a dtype, and that of its storage's class if it has one.
fn names(dtype: Dtype) -> &'static [&'static str] {
    match dtype {
        Dtype::F64 => &["float64", "DoubleStorage"],
        Dtype::F32 => &["float32", "FloatStorage"],
        Dtype::F16 => &["float16", "HalfStorage"],
        Dtype::Bf16 => &["bfloat16", "BFloat16Storage"],
        Dtype::F8E4M3 => &["float8_e4m3fn"],
        Dtype::F8E5M2 => &["float8_e5m2"],
        Dtype::F8E4M3Fnuz => &["float8_e4m3fnuz"],
        Dtype::F8E5M2Fnuz => &["float8_e5m2fnuz"],
        Dtype::I8 => &["int8", "CharStorage"],
        Dtype::I16 => &["int16", "ShortStorage"],
        Dtype::I32 => &["int32", "IntStorage"],
        Dtype::I64 => &["int64", "LongStorage"],
        Dtype::U8 => &["uint8", "ByteStorage"],
        Dtype::U16 => &["uint16"],
        Dtype::U32 => &["uint32"],
        Dtype::U64 => &["uint64"],
        Dtype::Bool => &["bool", "BoolStorage"],
    }
}

/// Refuses a pickle that names anything else, whether or not its value would use that.
pub(super) fn refuse_code(pickle: &Pickle) -> Result<(), FormatError> {
    let all = (0..pickle.objects.len()).filter_map(|id| pickle.global(id));
    let mut unknown = Vec::new();
    for name in all.filter(|name| Global::named(name).is_none()) {
        if unknown.len() <= NAMED && !unknown.contains(&name) {
            unknown.push(name);
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    let has = |wanted: &str| {
        pickle.objects.iter().any(|object| matches!(object, Object::Text(text) if text == wanted))
    };
    let help = if has("_parameters") && has("_modules") {
        "it holds a whole nn.Module: save the module's state_dict()"
    } else if unknown.iter().all(|name| name.starts_with("numpy.")) {
        "turn NumPy's arrays and numbers into tensors with torch.as_tensor"
    } else {
        "write it with torch.save, and only tensors, numbers, strings, lists, tuples and dicts in it"
    };
    let more = if unknown.len() > NAMED { " and more" } else { "" };
    let quoted = unknown.iter().take(NAMED).map(|name| format!("`{}`", printable(name)));
    let names = Vec::from_iter(quoted).join(", ");
    Err(FormatError(format!(
        "it is a pickle that would run code: {names}{more}. Nothing in it was run\nhelp: {help}"
    )))
}

fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
