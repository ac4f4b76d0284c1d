//! All that `wds view` may serve: the viewer's files, and the sources that were named.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use wds_core::options::Topic;
use wds_core::source::redact;
use wds_core::{Bytes, Error, Kind, Options, Result, ShardList};

/// From the folder of the command.
const INSTALLED_VIEWER: &str = "../share/wds/viewer";

/// The viewer asks for it once, when its page is loaded.
pub const DATASET_PAGE: &str = "dataset.json";

pub struct Site {
    /// By their paths.
    pub pages: HashMap<String, Bytes>,
    /// The address of each shard and offsets file, by the name without credentials that the viewer
    /// knows it by.
    pub files: HashMap<String, String>,
}

impl Site {
    pub fn new(sources: &[String], shards: &ShardList, options: &Options) -> Result<Self> {
        let mut pages = viewer()?;
        let index = String::from_utf8_lossy(&pages.remove("index.html").ok_or_else(no_viewer)?)
            .replacen("<body", "<body data-served", 1);
        pages.insert(String::new(), index.into());

        let mut files = HashMap::<String, String>::new();
        let list = shards.hand_over(options, |address| {
            let mut name = redact(address);
            if files.get(&name).is_some_and(|other| other != address) {
                name = format!("{name} ({})", files.len());
            }
            files.insert(name.clone(), address.to_owned());
            name
        });
        let sources: Vec<_> = sources.iter().map(|source| redact(source)).collect();
        let mut options: BTreeMap<_, _> = options.changed().into_iter().collect();
        for private in Options::describe().iter().filter(|option| option.topic == Topic::Access) {
            options.remove(private.name);
        }
        let dataset = json!({"sources": sources, "list": list, "options": options});
        pages.insert(DATASET_PAGE.into(), dataset.to_string().into());
        Ok(Self { pages, files })
    }
}

fn viewer() -> Result<HashMap<String, Bytes>> {
    let installed = || Some(std::env::current_exe().ok()?.parent()?.join(INSTALLED_VIEWER));
    let folder = std::env::var_os("WDS_VIEWER").map(PathBuf::from).or_else(installed);
    // Whatever else lies in the folder is not ours to serve.
    let listed = |folder: &Path| -> io::Result<_> {
        let names = fs::read_to_string(folder.join("files.txt"))?;
        names
            .lines()
            .map(|name| Ok((name.to_owned(), fs::read(folder.join(name))?.into())))
            .collect()
    };
    folder.and_then(|folder| listed(&folder).ok()).ok_or_else(no_viewer)
}

fn no_viewer() -> Error {
    Error::new(
        Kind::Unsupported,
        "this installation of wds has no viewer",
        "Install wds with `make install`, which needs Node, or run `make viewer` and set WDS_VIEWER to its build/viewer",
    )
}
