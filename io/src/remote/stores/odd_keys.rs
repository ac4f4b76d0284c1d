//! Keys such as `a//b` and `a/../b`. S3 and Google allow them, but `object_store` fails on any listing that has
//! one. So their odd parts are marked on the way to that crate, and the marks are removed on the way from it.

/// A character for private use, which no real key is expected to begin a part with.
const MARK: &str = "\u{f8f0}";
const MARK_IN_URL: &str = "%EF%A3%B0";

pub(super) fn marked(key: &str) -> String {
    let (key, slash) = key.strip_suffix('/').map_or((key, ""), |folder| (folder, "/"));
    if key.is_empty() && slash.is_empty() {
        return String::new();
    }
    let mark = |part| {
        if matches!(part, "" | "." | "..") { format!("{MARK}{part}") } else { part.to_owned() }
    };
    Vec::from_iter(key.split('/').map(mark)).join("/") + slash
}

pub(super) fn unmarked(path: &str) -> String {
    path.replace(MARK, "")
}

/// The URL that was meant, if that is another.
pub(super) fn unmarked_url(url: &str) -> Option<String> {
    url.contains(MARK_IN_URL).then(|| url.replace(MARK_IN_URL, ""))
}

/// A listing in which all keys and prefixes are marked.
pub(super) fn marked_listing(xml: &str) -> String {
    let mark = |piece: &str| match piece.split_once('>') {
        Some((tag @ ("Key" | "Prefix"), key)) => format!("{tag}>{}", marked(key)),
        _ => piece.to_owned(),
    };
    Vec::from_iter(xml.split('<').map(mark)).join("<")
}
