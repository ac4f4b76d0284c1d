//! Public archives from other tar programs and from real datasets, found through WDS_CORPUS.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use wds_core::Kind;

use crate::support::{Plain, parse};

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn member(member: &Plain) -> Option<Value> {
    let (_, data) = member.fields.iter().find(|(kind, _)| kind == b"file")?;
    Some(match str::from_utf8(&member.key) {
        Ok(name) => json!({"name": name, "size": data.len(), "sha256": digest(data)}),
        Err(_) => {
            json!({"name_hex": hex::encode(&member.key), "size": data.len(), "sha256": digest(data)})
        }
    })
}

fn sample(sample: &Plain) -> Value {
    let field = |(name, data): &(Vec<u8>, Vec<u8>)| {
        (String::from_utf8_lossy(name).into(), digest(data).into())
    };
    json!({"key": String::from_utf8_lossy(&sample.key), "fields": sample.fields.iter().map(field).collect::<Map<_, _>>()})
}

#[test]
fn every_file_gives_its_members_and_samples() {
    let Some(folder) = std::env::var_os("WDS_CORPUS").map(PathBuf::from) else {
        assert!(std::env::var_os("CI").is_none(), "CI needs WDS_CORPUS");
        // Not through eprintln, which the test harness would hide.
        return writeln!(std::io::stderr(), "Left out for want of WDS_CORPUS: the corpus test")
            .unwrap();
    };
    let expected: Map<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(expected.len() > 100);
    for (name, expected) in &expected {
        let bytes = std::fs::read(folder.join(name)).unwrap();
        let mut parsed = parse(&bytes, "members=true");
        let kind = parsed.error.as_ref().map(|error| error.kind());
        if !cfg!(feature = "native") && (name.ends_with(".tbz") || name.ends_with(".txz")) {
            assert_eq!(kind, Some(Kind::Unsupported), "{name}");
            continue;
        }
        if expected["missing_end"] == true {
            assert_eq!(kind, Some(Kind::MissingEnd), "{name}");
            parsed = parse(&bytes, "members=true allow_missing_end=true");
        }
        assert_eq!(parsed.error, None, "{name}");
        assert_eq!(
            parsed.samples.iter().filter_map(member).collect::<Value>(),
            expected["members"],
            "{name}"
        );

        if let Some(samples) = expected.get("samples") {
            let parsed = parse(&bytes, "");
            assert_eq!((&parsed.error, &parsed.warnings[..]), (&None, &[][..]), "{name}");
            assert_eq!(&parsed.samples.iter().map(sample).collect::<Value>(), samples, "{name}");
        }
    }
}
