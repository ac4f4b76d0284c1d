//! The encoder: what it writes reads back, and what would not is refused.

use std::io::Read;

use sha2::{Digest, Sha256};
use wds_core::write::{Encoder, NamePattern, NewField};
use wds_core::{Format, Generator, Kind, Result};

use crate::support::{assert_says, noise, options, parse, run_whole};

fn write(
    encoder: &mut Encoder,
    shard: &mut Vec<u8>,
    key: &[u8],
    fields: &[NewField],
) -> Result<()> {
    encoder.write(key, fields, &mut |bytes| {
        shard.extend_from_slice(bytes);
        Ok(())
    })
}

fn encode(samples: &[(&[u8], &[NewField])]) -> Vec<u8> {
    let (mut encoder, mut shard) = (Encoder::new(&options("")), Vec::new());
    samples.iter().for_each(|(key, fields)| write(&mut encoder, &mut shard, key, fields).unwrap());
    [shard, vec![0; Encoder::END_SIZE as usize]].concat()
}

#[test]
fn any_name_reads_back_as_written_or_is_refused() {
    let pieces: [&[u8]; 12] = [
        b"a",
        b"b",
        b"/",
        b".",
        b"__",
        b"Z",
        "é".as_bytes(),
        b"\xff",
        b" \n",
        b"\0",
        &[b'x'; 45],
        &[b'y'; 99],
    ];
    let (mut written, mut refused) = (0, 0);
    for seed in 0..300 {
        let generator = &mut Generator::keyed(&[seed]);
        let mut name = |most| -> Vec<u8> {
            (0..generator.below(most))
                .flat_map(|_| pieces[generator.below(12) as usize])
                .copied()
                .collect()
        };
        let samples: Vec<_> = (0..20).map(|_| (name(7), name(3), name(3))).collect();
        let settings = if seed % 2 == 0 { "" } else { "key_cut=last" };
        let (mut encoder, mut shard, mut expected) =
            (Encoder::new(&options(settings)), Vec::new(), Vec::new());
        for (key, one, other) in samples {
            let size = generator.below(1100);
            let fields = vec![(one, noise(generator, size)), (other, Vec::new())];
            let borrowed: Vec<_> =
                fields.iter().map(|(name, data)| (&name[..], &data[..])).collect();
            let (size, before) = (encoder.measure(&key, &borrowed).unwrap_or(0), shard.len());
            match write(&mut encoder, &mut shard, &key, &borrowed) {
                Ok(()) => expected.push((key, fields)),
                Err(_) => refused += 1,
            }
            assert_eq!((shard.len() - before) as u64, size);
        }
        shard.extend([0; 1024]);
        let parsed = run_whole(&shard, settings).parsed;
        assert_eq!(parsed.error, None);
        assert_eq!(Vec::from_iter(parsed.samples.into_iter().map(|s| (s.key, s.fields))), expected);

        let mut oracle = tar::Archive::new(&shard[..]);
        let members =
            expected.iter().flat_map(|(key, fields)| fields.iter().map(move |field| (key, field)));
        for (entry, (key, (name, data))) in oracle.entries().unwrap().zip(members) {
            let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
            entry.read_to_end(&mut bytes).unwrap();
            // The tar crate ends a pax record at any line feed.
            let name = [key, &b"."[..], name].concat();
            assert!(
                bytes == *data && (name.contains(&b'\n') || *entry.path_bytes() == name),
                "seed {seed}"
            );
        }
        written += expected.len();
    }
    assert!(written > 500 && refused > 500, "{written} written, {refused} refused");
}

#[test]
fn refusals_say_why() {
    for (key, field, kind, why) in [
        ("a.b", "jpg", Kind::BadName, "first dot"),
        ("", "jpg", Kind::BadName, "hidden"),
        ("d/", "jpg", Kind::BadName, "hidden"),
        ("__meta__/a", "jpg", Kind::BadName, "__"),
        ("a", "JPG", Kind::BadName, "lower case"),
        ("a", "x/y", Kind::BadName, "slash"),
        ("a", "__key__", Kind::BadName, "for themselves"),
        ("a", "__bad__", Kind::BadName, "drop"),
        ("a", "cls", Kind::DuplicateField, "twice"),
        ("before", "jpg", Kind::KeyRepeats, "two for one"),
    ] {
        let (mut encoder, mut shard) = (Encoder::new(&options("")), Vec::new());
        write(&mut encoder, &mut shard, b"before", &[(b"txt", b"")]).unwrap();
        let fields: [NewField; 2] = [(field.as_bytes(), b"1"), (b"cls", b"1")];
        let error = write(&mut encoder, &mut shard, key.as_bytes(), &fields).unwrap_err();
        assert_eq!((error.kind(), shard.len()), (kind, 512), "{error}");
        assert_says(&error, &[why]);
    }
}

#[test]
fn pax_is_used_only_for_names_that_ustar_cannot_hold() {
    let folder = "d".repeat(155);
    for (key, blocks) in [
        ("k".repeat(96), 1),
        ("k".repeat(97), 3),
        (format!("{folder}/é"), 1),
        (format!("{folder}d/k"), 3),
    ] {
        let shard = encode(&[(key.as_bytes(), &[(b"txt", b"")])]);
        assert_eq!(shard.len(), (blocks + 2) * 512, "{key}");
        assert_eq!(parse(&shard, "").samples[0].key, key.as_bytes());
    }
}

#[test]
fn the_bytes_are_pinned() {
    let shard = encode(&[
        (b"a", &[(b"cls", b"7"), (b"txt", b"seven")]),
        (&[b'k'; 120], &[(b"bin", &[1; 600])]),
    ]);
    assert_eq!(
        hex::encode(Sha256::digest(shard)),
        "e74d1c244c86e14f4ac72c7aeb1dbefecda1501367196816c2ef6e1522236200"
    );
}

#[test]
fn patterns_give_names_compression_and_a_manifest() {
    for (pattern, name, format, manifest) in [
        ("d/train-%06d.tar", "d/train-000007.tar", None, "d/train.manifest.json"),
        ("%d.TGZ", "7.TGZ", Some(Format::Gzip), "manifest.json"),
        (
            "100%%/a%20b.tar.zst",
            "100%/a%20b.tar.zst",
            Some(Format::Zstd),
            "100%/a%20b.manifest.json",
        ),
        ("pipe:put 'b/%02d.tar.gz' -q", "pipe:put 'b/07.tar.gz' -q", Some(Format::Gzip), ""),
        ("pipe:gzip >%d.tar.gz", "pipe:gzip >7.tar.gz", None, ""),
    ] {
        let pattern = NamePattern::parse(pattern).unwrap();
        assert_eq!(
            (pattern.name(7).as_str(), pattern.compression(&options(""))),
            (name, Ok(format))
        );
        assert!(manifest.is_empty() || pattern.manifest_name(0) == manifest);
    }
    assert_eq!(NamePattern::parse("a-%03d.tar").unwrap().manifest_name(100), "a-100.manifest.json");
    for pattern in ["", "d/", "%6d.tar", "s-{0..9}.tar"] {
        assert_eq!(NamePattern::parse(pattern).unwrap_err().kind(), Kind::Usage);
    }
    assert!(NamePattern::parse("%d.tar.xz").unwrap().compression(&options("")).is_err());
}
