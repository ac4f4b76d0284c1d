//! Seeded random archives, compared with the `tar` crate.

use std::io::Read;

use tar::{Archive, Builder, EntryType, Header};
use wds_core::Generator;

use crate::support::{gzip, noise, options, run};

fn random_archive(generator: &mut Generator) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for number in 0..generator.below(25) {
        let mut header =
            [Header::new_old, Header::new_ustar, Header::new_gnu][generator.below(3) as usize]();
        let folders =
            (0..generator.below(4)).map(|_| "dé".repeat(1 + generator.below(30) as usize) + "/");
        let name = format!("{}{}.{number}", folders.collect::<String>(), generator.below(3));
        let size = [0, 1, 511, 512, 513, generator.below(9000)][generator.below(6) as usize];
        let kind =
            [EntryType::Directory, EntryType::Fifo].get(generator.below(10) as usize).copied();
        let data = if kind.is_none() { noise(generator, size) } else { Vec::new() };
        header.set_entry_type(kind.unwrap_or(EntryType::Regular));
        header.set_size(data.len() as u64);
        if generator.below(3) == 0 {
            let size = data.len().to_string();
            let records =
                [("mtime", &b"1.5"[..]), ("path", name.as_bytes()), ("size", size.as_bytes())];
            builder.append_pax_extensions(records).unwrap();
            header.set_size(generator.below(2) * data.len() as u64);
            builder.append_data(&mut header, "stand-in", &data[..]).unwrap();
        } else {
            builder.append_data(&mut header, name, &data[..]).unwrap();
        }
    }
    builder.into_inner().unwrap()
}

#[test]
fn members_equal_those_of_the_tar_crate_in_any_chunking() {
    let mut compared = 0;
    for seed in 0..300 {
        let mut generator = Generator::keyed(&[seed]);
        let bytes = random_archive(&mut generator);
        let mut expected = Vec::new();
        for entry in Archive::new(&bytes[..]).entries().unwrap() {
            let (mut entry, mut data) = (entry.unwrap(), Vec::new());
            entry.read_to_end(&mut data).unwrap();
            expected.push((
                entry.path_bytes().to_vec(),
                entry.header().entry_type().is_file(),
                data,
            ));
        }

        let bytes = if seed % 3 == 0 { gzip(&bytes) } else { bytes };
        let largest = 1 << generator.below(16);
        let parsed = run("s.tar", &bytes, &options("members=true"), || {
            1 + generator.below(largest) as usize
        })
        .parsed;
        assert_eq!((parsed.error, parsed.warnings), (None, vec![]), "seed {seed}");
        let found = parsed.samples.into_iter().map(|mut member| {
            let (kind, data) = member.fields.remove(0);
            (member.key, kind == b"file", data)
        });
        compared += expected.len();
        assert!(found.eq(expected), "seed {seed}");
    }
    assert!(compared > 3000);
}

#[test]
fn mutated_archives_parse_alike_in_any_chunking() {
    for seed in 0..1500 {
        let mut generator = Generator::keyed(&[seed, 1]);
        let mut bytes = random_archive(&mut generator);
        for _ in 0..=generator.below(3) {
            let block = generator.below(bytes.len() as u64 / 512) as usize * 512;
            let header = &mut bytes[block..block + 512];
            let place = [0, 124, 130, 134, 156, 386, 482, 483][generator.below(8) as usize];
            header[place] = b"\0\x80\xff17SxLKg/"[generator.below(11) as usize];
            if generator.below(4) > 0 {
                let mut mended = Header::from_byte_slice(header).clone();
                mended.set_cksum();
                header.copy_from_slice(mended.as_bytes());
            }
        }
        let options = options(
            ["max_member_size=1MB", "max_member_size=1MB on_error=skip"][seed as usize % 2],
        );
        let whole = run("s.tar", &bytes, &options, || usize::MAX).parsed;
        assert!(
            run("s.tar", &bytes, &options, || 1 + generator.below(1500) as usize).parsed == whole,
            "seed {seed}"
        );
    }
}
