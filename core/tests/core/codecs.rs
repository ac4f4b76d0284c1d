//! Array formats at their edges. `tests/test_package.py` compares their values with NumPy's.

use wds_core::codec::{Codec, Element, unwrapped};
use wds_core::{Generator, Kind};

use crate::support::*;

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn ten(code: &[u8; 8], shape: &[u64], data: &[u8]) -> Vec<u8> {
    let numbers =
        [shape.len() as u64].into_iter().chain(shape.iter().copied()).flat_map(u64::to_le_bytes);
    let header: Vec<_> = code.iter().chain(b"label\0\0\0").copied().chain(numbers).collect();
    let chunk = |payload: &[u8]| {
        let padding = vec![0; payload.len().wrapping_neg() % 64];
        [b"~TenBin~", &(payload.len() as u64).to_le_bytes(), payload, &padding].concat()
    };
    [chunk(&header), chunk(data)].concat()
}

#[test]
fn the_last_suffix_before_gz_selects_the_codec() {
    let names = ["a.b.npy", "json.gz", "cls", "gz", "pt", "pth", "txt.gz.gz"];
    assert_eq!(
        names.map(|name| Codec::of(name.as_bytes()).name()),
        ["npy", "json", "integer", "bytes", "bytes", "pickle", "bytes"]
    );
}

#[test]
fn ten_reads_what_the_reference_cannot() {
    let bytes =
        [ten(b"u4\0\0\0\0\0\0", &[], &[7, 0, 0, 0]), ten(b"f8\0\0\0\0\0\0", &[0, 3], &[])].concat();
    let arrays = Codec::Ten.arrays(&bytes, &options("")).unwrap();
    assert_eq!(
        (&*arrays[0].name, arrays[0].element, &*arrays[0].data),
        ("label", Element::Uint32, &[7, 0, 0, 0][..])
    );
    assert_eq!((arrays[0].shape.len(), &arrays[1].shape[..]), (0, &[0, 3][..]));
}

#[test]
fn bad_arrays_are_refused_with_the_reason() {
    let header = |descr: &str, shape: &str| {
        format!("{{'descr': {descr}, 'fortran_order': True, 'shape': {shape}, }}")
    };
    for (bytes, kind, words) in [
        (npy(&header("'|O'", "(1,)"), b"pickle"), Kind::Unsupported, "never loads"),
        (npy(&header("[('a', '<i4')]", "(1,)"), b"1234"), Kind::Unsupported, "records"),
        (npy(&header("'<U3'", "(1,)"), b""), Kind::Unsupported, "U3"),
        (
            npy(&header("'<f4'", "(2, 3)"), b"short"),
            Kind::BadField,
            "takes 24 bytes, and this has 5",
        ),
        (npy(&header("'<f4'", "(4294967296, 4294967296)"), b""), Kind::BadField, "this has 0"),
        (npy(&header("'<f4'", "(-1,)"), b""), Kind::BadField, "malformed"),
        (b"plain".to_vec(), Kind::BadField, "no .npy"),
    ] {
        let error = Codec::Npy.arrays(&bytes, &options("")).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(&error, &[words]);
    }
}

#[test]
fn mutated_arrays_are_refused_or_fit_their_shape() {
    let originals = [
        (
            Codec::Npy,
            npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 1, 3), }", &[1; 12]),
        ),
        (Codec::Ten, ten(b"i2\0\0\0\0\0\0", &[2, 3], &[1; 12])),
    ];
    for (seed, (codec, original)) in (0..4000).zip(originals.iter().cycle()) {
        let (mut generator, mut bytes) = (Generator::keyed(&[seed]), original.clone());
        let place = generator.below(bytes.len() as u64) as usize;
        match seed % 3 {
            0 => bytes.truncate(place),
            _ => bytes[place] = b"09,(\0\xff"[generator.below(6) as usize],
        }
        for array in codec.arrays(&bytes, &options("")).unwrap_or_default() {
            assert_eq!(
                array.shape.iter().product::<u64>() as usize * array.element.size(),
                array.data.len()
            );
        }
    }
}

#[test]
fn a_gzip_layer_comes_off_within_the_limit() {
    let (plain, settings) = (vec![b'a'; 100_000], options("max_member_size=100000"));
    let wrapped = gzip(&plain);
    assert_eq!(unwrapped(b"txt.gz", &wrapped, &settings).unwrap(), plain);
    assert_eq!(unwrapped(b"txt", &wrapped, &settings).unwrap(), wrapped);
    let kind =
        |bytes, settings| unwrapped(b"txt.gz", bytes, &options(settings)).unwrap_err().kind();
    assert_eq!(kind(&wrapped, "max_member_size=99999"), Kind::Limit);
    assert_eq!(kind(&wrapped[..wrapped.len() - 1], ""), Kind::BadField);
    assert_eq!(kind(b"not gzip", ""), Kind::BadField);
}
