//! Surveys that list samples and pass over payloads, against the parser.

use wds_core::survey::{Entry, Outline, Survey, Wanted};
use wds_core::{Generator, Manifest, Shard, ShardList};

use crate::support::*;

/// Skips all that it may, and returns how many bytes it read.
fn skim(survey: Survey, bytes: &[u8], chunk: usize) -> (Vec<Entry>, Outline, usize) {
    let (mut survey, mut read) = (survey.listing(), 0);
    while survey.advance() != Wanted::Nothing {
        survey.skip((bytes.len() as u64).saturating_sub(survey.offset()));
        match &bytes[(survey.offset() as usize).min(bytes.len())..] {
            [] => survey.finish(),
            rest => {
                read += chunk.min(rest.len());
                survey.push(rest[..chunk.min(rest.len())].to_vec().into());
            }
        }
    }
    (std::iter::from_fn(|| survey.next_entry()).collect(), survey.into_outline(), read)
}

fn random_shard(generator: &mut Generator) -> Vec<u8> {
    let mut tar = Tar::default().file("0.jpg", noise(generator, 9000)).file("0.cls", " 7\n");
    for key in 1..1 + generator.below(12) {
        let size = generator.below(20_000);
        tar = match generator.below(8) {
            0 => tar
                .hard_link(&format!("{key}.jpg"), "0.jpg")
                .hard_link(&format!("{key}.cls"), "0.cls"),
            1 => tar.files(&format!("{key}.txt {key}.txt")),
            2 => tar.pax(&[("path", &format!("long/{key}.bin"))]).file("x", noise(generator, size)),
            _ => tar
                .file(format!("{key}.cls"), key.to_string())
                .file(format!("{key}.jpg"), noise(generator, size)),
        };
    }
    let mut bytes = tar.end();
    let place = generator.below(bytes.len() as u64) as usize;
    match generator.below(4) {
        0 => bytes.truncate(place),
        1 => bytes[place / 512 * 512..][..512].fill(b'x'),
        _ => {}
    }
    bytes
}

#[test]
fn entries_give_the_places_of_what_the_parser_delivers_through_links_and_damage() {
    for seed in 0..400 {
        let mut generator = Generator::keyed(&[seed]);
        let (bytes, settings) = (random_shard(&mut generator), "on_error=skip");
        let survey = Survey::new(Shard::new("s.tar"), &options(settings)).unwrap();
        let (entries, outline, _) = skim(survey, &bytes, 1 + generator.below(3000) as usize);
        let parsed = run_whole(&bytes, settings).parsed;
        assert_eq!(outline.warnings(), parsed.warnings, "seed {seed}");
        assert!(entries.iter().zip(0..).all(|(entry, index)| entry.index == index));
        let whole = entries.into_iter().filter_map(|entry| {
            let fetch = |(name, payload): (_, wds_core::survey::Payload)| {
                (name, bytes[payload.offset.unwrap() as usize..][..payload.size as usize].to_vec())
            };
            let fields: Vec<(Vec<u8>, _)> = entry.fields?.into_iter().map(fetch).collect();
            let class = fields.iter().find(|(name, _)| name == b"cls");
            assert_eq!(entry.label, class.map_or(&[][..], |(_, text)| text.trim_ascii()));
            Some(Plain { key: entry.key, index: entry.index, offset: entry.offset, fields })
        });
        assert!(whole.eq(parsed.samples), "seed {seed}");
    }
}

#[test]
fn large_payloads_are_not_read_and_the_manifest_still_fits() {
    let bytes =
        (0..10).fold(Tar::default(), |tar, n| tar.file(format!("{n}.bin"), vec![1; 100_000])).end();
    let settings = options("");
    let indexed = survey(Survey::new(Shard::new("s.tar"), &settings).unwrap(), &bytes)
        .indexed()
        .unwrap()
        .clone();
    let mut manifest = Manifest::new("data/m.json", &settings);
    manifest.push(indexed.record.clone().at("s.tar", Some("s.offsets")));
    let list = ShardList::from_manifests([manifest], &settings, &()).unwrap();
    let handed = list.hand_over(&settings, |address| format!("there/{address}"));
    let shard = ShardList::take_over(&handed, &settings).unwrap().get(0).unwrap();
    assert_eq!(
        (shard.url(), shard.record().unwrap().offsets()),
        ("there/data/s.tar", Some("there/data/s.offsets"))
    );

    let (entries, outline, read) =
        skim(Survey::new(shard.clone(), &settings).unwrap(), &bytes, 2048);
    assert!(entries.len() == 10 && read < 30_000, "{read}");
    assert_eq!(outline.indexed().unwrap().offsets, indexed.offsets);

    let place = wds_core::manifest::offsets::place_of(&indexed.record, &(6..8));
    let part = &indexed.offsets.unwrap()[place.start as usize..place.end as usize];
    let (excerpt, _, read) =
        skim(Survey::excerpt(shard, &settings, 6..8, (part, &[])).unwrap(), &bytes, 2048);
    assert!(excerpt == entries[6..8] && read < 10_000, "{read}");
}
