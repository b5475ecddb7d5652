//! `.npy` and `.safetensors` files, against bytes laid out as their formats' descriptions say.

use crate::support::*;
use proptest::prelude::*;
use warpdiff_numerics::files::{
    FormatError, read_array_as, read_npy, read_safetensors, write_npy, write_safetensors,
};
use warpdiff_numerics::{Dtype, Tensor};

fn npy_with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = &header.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    npy_with_header(1, &header, data)
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// A tensor of each dtype in each kind of shape.
fn samples() -> impl Iterator<Item = Tensor> {
    Dtype::ALL.into_iter().flat_map(|dtype| {
        [vec![], vec![3], vec![2, 0], vec![2, 1, 3]].map(|shape| {
            let bytes = (0..shape.iter().product::<usize>() * dtype.size()).map(|at| at as u8);
            Tensor { dtype, bytes: bytes.collect(), shape }
        })
    })
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, FormatError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn an_npy_file_is_written_as_numpy_writes_it() {
    let header = format!("{:117}\n", "{'descr': '<f2', 'fortran_order': False, 'shape': (1,), }");
    let file = write_npy(of_values(Dtype::F16, &[1.0]).view());
    assert_eq!(file, npy_with_header(1, &header, &[0x00, 0x3c]));
}

#[test]
fn every_dtype_and_shape_survives_an_npy_file() {
    let long_header = Tensor { dtype: Dtype::U8, shape: vec![1; 30_000], bytes: vec![7].into() };
    for tensor in samples().chain([long_header]) {
        assert_eq!(read_array_as(&write_npy(tensor.view()), tensor.dtype).unwrap(), tensor);
    }
}

#[test]
fn npy_is_read_in_every_version_byte_order_and_axis_order() {
    let header = r#"{"shape": (2L, 1L, 3L), "fortran_order": True, "descr": ">i2"}"#;
    let columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0xff, 0xfa];
    let want = Tensor::from_f64(Dtype::I16, vec![2, 1, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, -6.0]);
    for version in 1..=3 {
        assert_eq!(read_npy(&npy_with_header(version, header, &columns)).unwrap(), want);
    }
}

#[test]
fn raw_and_unsigned_npy_elements_can_be_bf16_or_fp8() {
    for (descr, expected, plain, told) in [
        ("'<V2'", Dtype::Bf16, Dtype::Bf16, Dtype::Bf16),
        ("'<u2'", Dtype::Bf16, Dtype::U16, Dtype::Bf16),
        ("'<V1'", Dtype::F8E4M3Fnuz, Dtype::U8, Dtype::F8E4M3Fnuz),
        ("'|u1'", Dtype::F8E4M3, Dtype::U8, Dtype::F8E4M3),
        ("'<f1'", Dtype::F8E4M3, Dtype::F8E5M2, Dtype::F8E5M2),
        ("'<f2'", Dtype::Bf16, Dtype::F16, Dtype::F16),
        ("'<u2'", Dtype::F16, Dtype::U16, Dtype::U16),
        ("'|u1'", Dtype::Bf16, Dtype::U8, Dtype::U8),
    ] {
        let file = npy(descr, "(0,)", &[]);
        assert_eq!(read_npy(&file).unwrap().dtype, plain, "{descr}");
        assert_eq!(read_array_as(&file, expected).unwrap().dtype, told, "{descr}");
    }
}

#[test]
fn a_bad_npy_file_is_refused_with_the_cause() {
    for (file, words) in [
        (npy("'|O'", "(1,)", b"\x80\x04"), "pickled"),
        (npy("'<U2'", "()", &[0; 8]), "'<U2' is not supported"),
        (npy("[('a', '<f4')]", "()", &[0; 4]), "structured"),
        (npy("'<f4'", "(1000000000000,)", &[0; 4]), "truncated"),
        (npy("'<f4'", "(4294967296, 4294967296)", &[]), "impossibly large"),
        (npy("'<f4'", "(-1,)", &[]), "the length of an axis"),
        (npy("'<f4'", "()", &[0; 5]), "describes 4 bytes of data, and 5 follow"),
        (npy_with_header(1, "{'descr': '<f4', 'shape': ()}", &[0; 4]), "lacks 'fortran_order'"),
        (npy_with_header(4, "{}", &[]), "version 4.0"),
        (b"PK\x03\x04".to_vec(), "zip archive"),
        (b"\x80\x04\x95".to_vec(), "pickle"),
    ] {
        assert_refused(read_npy(&file), words);
    }
}

#[test]
fn a_safetensors_file_has_the_formats_own_dtype_names() {
    let header = r#"{"y":{"dtype":"F8_E4M3FNUZ","shape":[2],"data_offsets":[0,2]}}  "#;
    let tensor = of_bits(Dtype::F8E4M3Fnuz, &[1, 2]);
    assert_eq!(write_safetensors(&[("y", tensor.view())]).unwrap(), safetensors(header, &[1, 2]));
}

#[test]
fn safetensors_keep_every_dtype_at_any_alignment_and_in_any_order() {
    let named: Vec<_> = samples().enumerate().map(|(at, t)| (format!("t{at:02}"), t)).collect();
    let mut views: Vec<_> = named.iter().map(|(name, t)| (name.as_str(), t.view())).collect();
    let file = write_safetensors(&views).unwrap();
    views.reverse();
    assert_eq!(write_safetensors(&views).unwrap(), file);
    let theirs = ::safetensors::SafeTensors::deserialize(&file).unwrap().tensors();
    assert_eq!(::safetensors::serialize(theirs, None).unwrap(), file);
    assert_eq!(read_safetensors(&[&[0], &*file].concat()[1..]).unwrap(), named);
    assert_eq!(read_safetensors(&write_safetensors(&[]).unwrap()).unwrap(), []);
}

#[test]
fn tensors_that_would_be_lost_are_not_written() {
    let good = of_values(Dtype::F32, &[1.0]);
    let short = Tensor { shape: vec![2], ..good.clone() };
    assert_refused(
        write_safetensors(&[("y", good.view()), ("y", good.view())]),
        "two of that name",
    );
    assert_refused(write_safetensors(&[("__metadata__", good.view())]), "reserves");
    assert_refused(write_safetensors(&[("y", short.view())]), "don't fit the shape");
}

#[test]
fn a_bad_safetensors_file_is_refused_with_the_cause() {
    let one = |dtype: &str, length: u64, end: u64| {
        let entry = format!(r#""dtype":"{dtype}","shape":[{length}],"data_offsets":[0,{end}]"#);
        safetensors(&format!(r#"{{"y":{{{entry}}}}}"#), &[0; 8])
    };
    for (file, words) in [
        (one("F128", 1, 8), "unknown variant `F128`"),
        (one("F32", 3, 8), "header is damaged"),
        (one("U8", 1 << 50, 1 << 50), "truncated"),
        (one("U8", 4, 4), "too long"),
        ([&[0xff; 8][..], b"{}"].concat(), "ends inside its header"),
        (Vec::new(), "empty"),
        (npy("'<f4'", "()", &[0; 4]), "it is a .npy file"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
    ] {
        assert_refused(read_safetensors(&file), words);
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    let tensor = of_values(Dtype::F32, &[1.0, 2.0]);
    let file = write_npy(tensor.view());
    assert!((0..file.len()).all(|length| read_npy(&file[..length]).is_err()));
    let file = write_safetensors(&[("y", tensor.view())]).unwrap();
    assert!((0..file.len()).all(|length| read_safetensors(&file[..length]).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4000))]

    #[test]
    fn a_damaged_byte_gives_an_error_or_a_whole_tensor(at: prop::sample::Index, byte: u8) {
        let tensor = Tensor::from_f64(Dtype::F32, vec![1, 2], &[1.0, 2.0]);
        let damage = |mut file: Vec<u8>| {
            *at.get_mut(&mut file) = byte;
            file
        };
        let npy = read_npy(&damage(write_npy(tensor.view())));
        let named = read_safetensors(&damage(write_safetensors(&[("y", tensor.view())]).unwrap()));
        for read in named.into_iter().flatten().map(|(_, tensor)| tensor).chain(npy) {
            prop_assert!(read.view().check().is_ok());
        }
    }
}
