//! Reading views: selections and companions. `epochs` runs its property tests on them too.

use wds_core::manifest::{Record, Selection, SideFile};
use wds_core::{Batch, Generator, Kind, Manifest};

use crate::host::{Counted, Host, dataset, keys};
use crate::support::{Tar, assert_says, gzip, options};

/// A file of a view, and the indexes of the view's samples in it.
type Layer = (Record, Vec<u64>);

/// Selects and joins in turn, up to twice each, as the commands would.
pub fn random_view(mut data: Counted, seed: u64) -> Counted {
    let mut generator = Generator::keyed(&[seed, 19]);
    let rounds = 1 + generator.below(2);
    for manifest in std::mem::take(&mut data.manifests) {
        let mut view = Manifest::new("m.json", &options(""));
        view.make_view("v".into(), Vec::new());
        for record in manifest.records() {
            let mut layers = vec![(record.clone(), Vec::from_iter(0..record.samples()))];
            for round in 0..rounds {
                let share = [1, 2, 10][generator.below(3) as usize];
                let count = layers[0].1.len();
                let mut kept = Vec::from_iter((0..count).filter(|_| generator.below(share) == 0));
                kept.extend((kept.is_empty() && count > 0).then_some(count / 2));
                for (_, indexes) in &mut layers {
                    *indexes = kept.iter().map(|place| indexes[*place]).collect();
                }
                if count > 0 && !seed.is_multiple_of(4) {
                    let is_packed = !record.is_seekable() && generator.below(2) == 0;
                    layers.push(companion(&mut data, &layers[0], &format!("c{round}"), is_packed));
                }
            }
            view.push(joined(&mut data, layers));
        }
        data.manifests
            .push(Manifest::parse("m.json", &view.to_json(true), &options(""), &()).unwrap());
    }
    data
}

fn companion(data: &mut Counted, (own, indexes): &Layer, field: &str, is_packed: bool) -> Layer {
    let add = |tar: Tar, index| tar.files(&format!("{}-{index:02}.{field}", own.url()));
    let shard = indexes.iter().fold(Tar::default(), add).end();
    (
        data.store(if is_packed { gzip(&shard) } else { shard }),
        Vec::from_iter(0..indexes.len() as u64),
    )
}

fn joined(data: &mut Counted, layers: Vec<Layer>) -> Record {
    data.selections.insert(layers[0].0.url().into(), layers[0].1.clone());
    let mut records = Vec::new();
    for (record, indexes) in layers {
        let (samples, (file, content)) = (indexes.len() as u64, SideFile::encode(&indexes));
        data.side_files.insert(format!("v/{}", file.name()), content);
        let size = record.plain_size().unwrap() * samples / record.samples().max(1);
        let selection = (samples < record.samples()).then_some(Selection { samples, size, file });
        let fields = record.own_fields().map(|(name, _)| (name.to_owned(), samples)).collect();
        records.push(record.selecting(selection, fields));
    }
    records.remove(0).adding(records, Vec::new())
}

/// Each sample has the fields of all its layers, and each of them is its own.
pub fn assert_whole(data: &Counted, batch: &Batch) {
    for sample in batch {
        let mut records = data.manifests.iter().flat_map(Manifest::records);
        let record = records.find(|record| record.url() == sample.url()).unwrap();
        assert_eq!(sample.fields().len(), record.fields().count());
        for field in sample.fields() {
            assert_eq!(field.data(), [sample.key(), b".", field.name()].concat());
        }
    }
}

/// Every third of 300 samples, with a companion that has all of them.
fn thirds() -> Counted {
    let mut data = Counted::new(dataset(&[300]));
    let own = (data.manifests[0].records()[0].clone(), Vec::from_iter(0..300));
    let layers = [companion(&mut data, &own, "new", false), own];
    let layers = layers.map(|(record, _)| (record, Vec::from_iter((0..300).step_by(3))));
    let record = joined(&mut data, layers.into_iter().rev().collect());
    data.manifests[0] = Manifest::new("m.json", &options(""));
    data.manifests[0].make_view("v".into(), Vec::new());
    data.manifests[0].push(record);
    data
}

#[test]
fn samples_are_requested_by_their_number_in_the_view() {
    let data = thirds();
    let mut host = Host::indexed(&data, "", 0).unwrap();
    host.loader.request(&[99, 0, 7, 7]).unwrap();
    let batch = host.next_batch().unwrap().unwrap();
    assert_eq!(keys(&batch), ["0-297", "0-00", "0-21", "0-21"]);
    assert_whole(&data, &batch);
}

#[test]
fn fields_are_chosen_and_renamed_across_companions() {
    let data = thirds();
    let batch =
        Host::indexed(&data, "fields=caption=new;txt,cls", 0).unwrap().epoch().unwrap().remove(1);
    let fields =
        batch.samples()[0].fields().map(|field| (field.name().to_vec(), field.data().to_vec()));
    let expected = [("caption", "0-03.new"), ("cls", "0-03.cls")];
    assert_eq!(Vec::from_iter(fields), expected.map(|(name, data)| (name.into(), data.into())));
}

#[test]
fn any_changed_byte_among_the_numbers_of_a_selection_is_an_error() {
    for (place, settings) in [(40, ""), (500, "shuffle=true"), (833, "on_error=skip")] {
        let mut data = thirds();
        data.side_files.values_mut().for_each(|content| content[place] ^= 1);
        let error = Host::indexed(&data, settings, 0).unwrap().epoch().unwrap_err();
        assert_eq!(error.kind(), Kind::BadManifest);
        assert_says(&error, &[".numbers", "make the view again"]);
    }
}

#[test]
fn a_state_belongs_to_its_selection() {
    let [one, other] = [1, 2].map(|seed| random_view(Counted::new(dataset(&[60])), seed));
    let state = Host::indexed(&one, "", 0).unwrap().loader.state(1).unwrap();
    assert!(Host::indexed(&other, "", 0).unwrap().loader.resume(&state).is_err());
}
