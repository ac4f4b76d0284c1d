//! What each column of a list is for.

use super::table::{Table, bad_list, file_ending};
use crate::{Error, Result};

// The names that SpeechBrain, NeMo, ESPnet, WeNet, Common Voice and Hugging Face use, best first.
const KEY_NAMES: &[&str] = &["__key__", "key", "id", "utt_id", "utterance_id", "uid"];
const PATH_NAMES: &[&str] = &[
    "path",
    "file",
    "filename",
    "file_name",
    "filepath",
    "file_path",
    "wav",
    "wav_path",
    "wav_filename",
    "audio",
    "audio_path",
    "audio_filepath",
    "image",
    "image_path",
    "video",
];
const LABEL_NAMES: &[&str] = &["cls", "label", "class"];
const TEXT_NAMES: &[&str] =
    &["txt", "text", "transcript", "transcription", "sentence", "wrd", "words", "caption"];

/// The columns that the user named. Those left empty are found by their usual names.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Columns {
    /// Gives the key.
    pub key: Option<String>,
    /// Name files, each of which becomes a field.
    pub paths: Vec<String>,
    /// Becomes the field `cls`.
    pub label: Option<String>,
    /// Becomes the field `txt`.
    pub text: Option<String>,
}

pub(super) struct Roles {
    pub key: Option<usize>,
    pub paths: Vec<usize>,
    pub label: Option<usize>,
    pub text: Option<usize>,
}

impl Columns {
    pub(super) fn knows(&self, name: &str) -> bool {
        let given = self.key.iter().chain(&self.paths).chain(&self.label).chain(&self.text);
        let name = plain(name);
        [KEY_NAMES, PATH_NAMES, LABEL_NAMES, TEXT_NAMES].concat().contains(&name.as_str())
            || given.filter(|given| given.parse::<u64>().is_err()).any(|given| plain(given) == name)
    }

    pub(super) fn roles(&self, table: &Table, exists: impl Fn(&str) -> bool) -> Result<Roles> {
        let mut sorted: Vec<_> = table.columns.iter().collect();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(bad_list(format!("two columns are named \"{}\"", pair[0]), "Rename one"));
        }
        let find = |name: &str| {
            let exact = table.columns.iter().position(|column| column == name);
            exact.or_else(|| table.columns.iter().position(|column| plain(column) == plain(name)))
        };
        let given = |name: &String| {
            find(name).ok_or_else(|| {
                Error::usage(
                    format!("the list has no column \"{name}\""),
                    format!("Name one of {}", table.columns.join(", ")),
                )
            })
        };
        let [key, label, text] =
            [&self.key, &self.label, &self.text].map(|name| name.as_ref().map(given).transpose());
        let (key, label, text) = (key?, label?, text?);
        let mut paths = self.paths.iter().map(given).collect::<Result<Vec<_>>>()?;
        if paths.is_empty() {
            let holds_paths = |column: &usize| {
                let cells =
                    table.rows.iter().map(|row| row.text(*column)).filter(|cell| !cell.is_empty());
                let is_usual = PATH_NAMES.contains(&plain(&table.columns[*column]).as_str());
                cells.take(20).any(|cell| is_usual || (file_ending(cell).is_some() && exists(cell)))
            };
            let free =
                (0..table.columns.len()).filter(|column| ![label, text].contains(&Some(*column)));
            paths = free.filter(holds_paths).collect();
        }
        let is_free = |column: &usize| {
            !paths.contains(column) && ![key, label, text].contains(&Some(*column))
        };
        let usual = |names: &[&str]| names.iter().filter_map(|name| find(name)).find(is_free);
        let only_other =
            (0..2).find(is_free).filter(|_| table.lacks_header && table.columns.len() == 2);
        Ok(Roles {
            key: key.or_else(|| usual(KEY_NAMES)),
            label: label.or_else(|| usual(LABEL_NAMES)).or(only_other),
            text: text.or_else(|| usual(TEXT_NAMES)),
            paths,
        })
    }
}

/// "File Name" and "file_name" are the same to their user.
pub(super) fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-', '/', '.'], "_")
}
