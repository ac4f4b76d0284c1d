//! From what the user names to a list of shards.

use super::ranges;
use super::{Part, ShardList};
use crate::braces::{Pattern, parse_pattern};
use crate::compact::sorted;
use crate::location::{Location, file_name, is_shard_name, scheme, url_parts};
use crate::manifest::{Record, folder_of};
use crate::redact::redact;
use crate::surroundings::{Entry, Surroundings};
use crate::{Error, Kind, Manifest, Options, Result, sniff, text};

/// One of a list's first lines must look like a source, or it is taken for other text.
const LINES_OF_PROOF: usize = 20;
/// In a URL, a question mark starts the query.
const WILDCARDS: [char; 2] = ['*', '['];
const ENERGON_FOLDER: &str = ".nv-meta";
/// Where Energon and timm keep the splits of the dataset in a folder.
const SPLIT_INDEXES: [&str; 3] = [ENERGON_FOLDER, "_info.json", "info.json"];
const SEVERAL_SPLITS: &str = "this folder holds several splits, and all of them are read as one";
const MOST_SUBSTITUTION_ROUNDS: usize = 10;
const LONGEST_SOURCE: usize = 16 << 20;

impl ShardList {
    /// Resolves paths, URLs, `pipe:` commands, brace lists, globs, folders, list files and manifests.
    pub fn resolve(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        options: &Options,
        surroundings: &dyn Surroundings,
    ) -> Result<Self> {
        let mut resolver = Resolver { list: Self::empty(), options, surroundings };
        for source in sources {
            resolver.add_source(source.as_ref(), Origin::Caller)?;
        }
        resolver.finish()
    }

    /// The shards of manifests that the host has read itself.
    pub fn from_manifests(
        manifests: impl IntoIterator<Item = Manifest>,
        options: &Options,
        surroundings: &dyn Surroundings,
    ) -> Result<Self> {
        let mut resolver = Resolver { list: Self::empty(), options, surroundings };
        manifests.into_iter().try_for_each(|manifest| resolver.push_manifest(manifest))?;
        resolver.finish()
    }
}

struct Resolver<'a> {
    list: ShardList,
    options: &'a Options,
    surroundings: &'a dyn Surroundings,
}

/// Where a source was written.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Caller,
    /// A list file in this folder, which is empty or ends in a slash.
    ListIn(&'a str),
}

impl Resolver<'_> {
    fn add_source(&mut self, source: &str, origin: Origin) -> Result<()> {
        if source.contains('\0') {
            return Err(
                Error::usage("the source holds a zero byte", "Take it out").in_shard(source)
            );
        }
        if self.add_existing(source, origin)? {
            return Ok(());
        }
        for piece in split_pieces(source) {
            let piece = self.substitute(piece).map_err(|error| error.in_shard(piece))?;
            if piece.is_empty() {
                let remedy = "Name a shard, a brace list, a glob, a folder or a list file";
                return Err(Error::usage("a source is empty", remedy));
            }
            if !self.add_existing(&piece, origin)? {
                self.add_pattern(&piece, origin).map_err(|error| error.in_shard(&piece))?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<ShardList> {
        if self.list.is_empty() {
            return Err(Error::usage("no source is named", "Name at least one shard"));
        }
        self.check_subset()?;
        Ok(self.list)
    }

    /// Ignoring a subset would have the user validate on the training set.
    fn check_subset(&mut self) -> Result<()> {
        let has_it = |part: &Part| matches!(part, Part::Manifest(manifest) if manifest.is_subset);
        let (subset, parts) = (&self.options.subset, &self.list.parts);
        let address = match parts.iter().find(|(_, part)| !subset.is_empty() && !has_it(part)) {
            None => return Ok(()),
            Some((_, Part::Pattern(pattern))) => pattern.get(0),
            Some((_, Part::Manifest(manifest))) => manifest.address().to_owned(),
        };
        let problem =
            format!("this source has no splits, so the subset \"{subset}\" is not taken from it");
        let remedy = "Name only that split's shards or manifest and leave `subset` out, or name an index of timm or Energon";
        if !parts.iter().any(|(_, part)| has_it(part)) {
            return Err(Error::usage(problem, remedy).in_shard(&address));
        }
        self.list.doubts.push(Error::new(Kind::IdleOption, problem, remedy).in_shard(&address));
        Ok(())
    }

    /// A local path that exists is taken literally, whatever it looks like.
    fn add_existing(&mut self, source: &str, origin: Origin) -> Result<bool> {
        let path = match Location::of(source) {
            Location::Path(path) => path,
            _ => return Ok(false),
        };
        let folder = self.base_folder(&path, origin);
        let path = format!("{folder}{path}");
        match self.surroundings.entry(&path) {
            None => return Ok(false),
            Some(Entry::Folder) => self.add_folder(&path)?,
            Some(Entry::File) if self.is_manifest(&path) => self.add_manifest(&path)?,
            Some(Entry::File) if matches!(origin, Origin::Caller) && self.is_list(&path) => {
                self.add_list(&path)?
            }
            Some(_) => {
                self.push(Pattern::literal(if folder.is_empty() { source } else { &path }))?
            }
        }
        Ok(true)
    }

    /// A listed path is relative to its list, unless it exists only from the working folder.
    fn base_folder<'a>(&self, path: &str, origin: Origin<'a>) -> &'a str {
        let exists = |path: &str| self.surroundings.entry(path).is_some();
        let Origin::ListIn(folder) = origin else { return "" };
        let is_beside_list = !path.starts_with('/')
            && (exists(&format!("{folder}{path}")) || !exists(path) || scheme(folder).is_some());
        if is_beside_list { folder } else { "" }
    }

    fn add_pattern(&mut self, piece: &str, origin: Origin) -> Result<()> {
        let (before, expanded, after) = expandable(piece);
        let mut pattern = parse_pattern(expanded)?.between(before, after);
        let respelled = ranges::with_braces(expanded);
        if respelled != expanded && self.surroundings.entry(&pattern.get(0)).is_none() {
            pattern = parse_pattern(&respelled)?.between(before, after);
        }
        self.check_room(pattern.count())?;
        self.check_commands(&pattern, piece, origin)?;
        let first = pattern.get(0);
        if stands_for_others(&first) {
            return (0..pattern.count()).try_for_each(|n| self.add_remote(&pattern.get(n), origin));
        }
        let Location::Path(first_path) = Location::of(&first) else { return self.push(pattern) };
        if first_path == first {
            pattern = pattern.between(self.base_folder(&first, origin), "");
        }
        let is_folder = |address: &str| self.surroundings.entry(address) == Some(Entry::Folder);
        let is_glob =
            first.contains(['*', '?', '[']) && self.surroundings.entry(&pattern.get(0)).is_none();
        if !is_glob && !is_folder(&pattern.get(0)) && !self.is_manifest(&pattern.get(0)) {
            self.check_not_lost_index(&pattern.get(0))?;
            return self.push(pattern);
        }
        (0..pattern.count()).try_for_each(|number| self.add_matches(&pattern.get(number)))
    }

    /// Skipping errors would take a mistyped manifest or list for a single lost shard.
    fn check_not_lost_index(&self, path: &str) -> Result<()> {
        if !is_index_name(path) || self.surroundings.entry(path).is_some() {
            return Ok(());
        }
        let failure = self.surroundings.read(path, 1).err();
        failure.filter(|error| error.kind() == Kind::NotFound).map_or(Ok(()), Err)
    }

    fn add_remote(&mut self, address: &str, origin: Origin) -> Result<()> {
        match file_name(address).rsplit_once('.') {
            _ if is_listable(address) && address.ends_with('/') => self.add_folder(address),
            _ if is_listable(address) && address.contains(WILDCARDS) => self.add_matches(address),
            Some((_, "json")) => self.add_manifest(address),
            Some((_, "txt")) if matches!(origin, Origin::Caller) => self.add_list(address),
            _ => self.push(Pattern::literal(address)),
        }
    }

    fn check_commands(&self, pattern: &Pattern, piece: &str, origin: Origin) -> Result<()> {
        // Braces can put "pipe:" together, but only if they open within its length.
        let may_vary = piece.bytes().take("pipe:".len()).any(|byte| byte == b'{');
        let checked = if may_vary { pattern.count() } else { 1 };
        if !(0..checked).any(|number| pattern.get(number).starts_with("pipe:")) {
            return Ok(());
        }
        self.check_command(matches!(origin, Origin::ListIn(_)))
    }

    fn check_command(&self, is_listed: bool) -> Result<()> {
        check_commands_allowed(self.surroundings)?;
        if is_listed && !self.options.allow_listed_pipes {
            return Err(Error::usage(
                "a command named inside a list or a manifest is refused",
                "If you trust that file, set `allow_listed_pipes`",
            ));
        }
        Ok(())
    }

    /// JSON under a shard's name is left to the parser, as other text is.
    fn is_manifest(&self, path: &str) -> bool {
        let is_json = |start: Vec<u8>| path.ends_with(".json") || sniff::is_json_object(&start);
        !is_shard_name(path)
            && self.surroundings.entry(path) == Some(Entry::File)
            && (energon_folder(path).is_some()
                || self.surroundings.read(path, 512).is_ok_and(is_json))
    }

    fn open_manifest(&self, path: &str) -> Result<Manifest> {
        match energon_folder(path) {
            #[cfg(feature = "native")]
            Some(folder) => crate::manifest::energon::open(folder, self.options, self.surroundings),
            _ => {
                let mut bytes = self.surroundings.read(path, u64::MAX)?;
                // A store hands over an object with `Content-Encoding: gzip` as it was uploaded.
                if bytes.starts_with(&[0x1f, 0x8b]) {
                    bytes = crate::compress::gunzip(&bytes, self.options)?;
                }
                Manifest::parse(path, &bytes, self.options, self.surroundings)
            }
        }
    }

    fn add_manifest(&mut self, path: &str) -> Result<()> {
        self.open_manifest(path)
            .and_then(|manifest| self.push_manifest(manifest))
            .map_err(|error| error.in_shard(path))
    }

    fn push_manifest(&mut self, manifest: Manifest) -> Result<()> {
        manifest.check_grouping(self.options)?;
        let records = manifest.records();
        if records.is_empty() {
            let remedy = "Make a new one from the shards with `wds index`";
            return Err(Error::new(Kind::BadManifest, "this manifest names no shard", remedy));
        }
        if records.iter().any(Record::names_command) || manifest.names_command_as_folder() {
            self.check_command(true)?;
        }
        self.check_room(records.len() as u64)?;
        self.list.push(Part::Manifest(manifest.into()));
        Ok(())
    }

    fn add_matches(&mut self, address: &str) -> Result<()> {
        let glob = match Location::of(address) {
            Location::Path(glob) => glob,
            _ if is_listable(address) => address.into(),
            _ => return self.push(Pattern::literal(address)),
        };
        ranges::check_glob(&glob)?;
        let paths = sorted(self.surroundings.glob(&glob)?);
        if paths.is_empty() {
            let remedy = "Check the spelling and the working folder";
            return Err(Error::new(Kind::NotFound, "no file matches", remedy).in_shard(address));
        }
        paths.iter().try_for_each(|path| match self.surroundings.entry(path) {
            Some(Entry::Folder) => self.add_folder(path),
            _ if self.is_manifest(path) || is_listable(path) && path.ends_with(".json") => {
                self.add_manifest(path)
            }
            _ => self.push_path(path),
        })
    }

    fn add_folder(&mut self, folder: &str) -> Result<()> {
        if energon_folder(folder).is_some() {
            return self.add_manifest(folder);
        }
        let mut names = self.surroundings.list_folder(folder)?;
        let index = SPLIT_INDEXES.into_iter().find(|index| names.iter().any(|name| name == index));
        names.retain(|name| !name.starts_with('.') && is_shard_name(name));
        if let Some(index) = index {
            let path = format!("{}/{index}", folder.trim_end_matches('/'));
            if !self.options.subset.is_empty() || (names.is_empty() && index == ENERGON_FOLDER) {
                return self.add_manifest(&path);
            }
            let doubt = self.doubt_of_index(&path, names.len());
            self.list.doubts.extend(doubt.map(|doubt| doubt.in_shard(folder)));
        } else if has_several_splits(&names) {
            let remedy = "Name the shards of one split, as in FOLDER/train*.tar";
            self.list.doubts.push(Error::usage(SEVERAL_SPLITS, remedy).in_shard(folder));
        }
        if names.is_empty() {
            let problem = "this folder holds no file with a name such as *.tar or *.tar.gz";
            let remedy = "Name the folder that holds the shards themselves, or use a glob such as FOLDER/**/*.tar";
            return Err(Error::new(Kind::NotFound, problem, remedy).in_shard(folder));
        }
        sorted(names).iter().try_for_each(|name| {
            self.push_path(&format!("{}/{name}", folder.trim_end_matches('/')))
        })
    }

    /// What speaks against reading all shards of a folder that has this index.
    fn doubt_of_index(&self, path: &str, shards: usize) -> Option<Error> {
        match self.open_manifest(path) {
            // Only an index with several splits asks for a choice.
            Err(choice) if choice.kind() == Kind::Usage => {
                Some(Error::usage(SEVERAL_SPLITS, choice.remedy()))
            }
            Ok(index) if index.records().len() < shards => Some(Error::usage(
                "all shards in this folder are read, also those that its index leaves out",
                format!("To read only the others, name {}", redact(path)),
            )),
            _ => None,
        }
    }

    /// Text under a shard's name is left to the parser, which says what is wrong with it.
    fn is_list(&self, path: &str) -> bool {
        !is_shard_name(path)
            && self.surroundings.read(path, 512).is_ok_and(|start| sniff::is_plain_text(&start))
    }

    fn add_list(&mut self, path: &str) -> Result<()> {
        let bytes = self.surroundings.read(path, u64::MAX)?;
        let content = text::decode(&bytes).map_err(|line| {
            Error::usage(format!("line {line} of this list is not UTF-8"), "Save it as UTF-8")
                .in_shard(path)
        })?;
        let folder = folder_of(path);
        let before = self.list.len();
        let lines = content.lines().flat_map(|line| line.split('\r')).map(|line| {
            let unquoted = line.trim().strip_prefix('"').and_then(|line| line.strip_suffix('"'));
            unquoted.unwrap_or(line.trim())
        });
        let lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        // On a server, nothing tells whether a name exists.
        let is_hopeless = scheme(path).is_none()
            && lines.clone().next().is_some()
            && !lines
                .clone()
                .take(LINES_OF_PROOF)
                .any(|(_, line)| self.may_be_source(line, folder));
        if is_hopeless {
            let problem = "this is text, and neither a tar archive nor a list of shards";
            return Err(Error::new(
                Kind::NotTar,
                problem,
                "Name shards, or pack a table of files with `wds create`",
            )
            .in_shard(path));
        }
        for (number, line) in lines {
            self.add_source(line, Origin::ListIn(folder)).map_err(|error| {
                let remedy = format!("{} (line {number} of the list {path})", error.remedy());
                error.with_remedy(remedy)
            })?;
        }
        if let Some(stray) = self.stray_among(before, folder) {
            let problem = format!(
                "the list {path} names shards beside it, but this one was found only from the working folder"
            );
            let remedy = "If it is the wrong file, put the missing one beside the list";
            self.list.doubts.push(Error::usage(problem, remedy).in_shard(&stray));
        }
        if self.list.len() == before {
            return Err(Error::usage("this list names no shard", "Write one address on each line")
                .in_shard(path));
        }
        Ok(())
    }

    fn may_be_source(&self, line: &str, folder: &str) -> bool {
        let is_pattern = line.contains('{') || !line.contains([',', '\t']);
        ["pipe:", "::"].iter().any(|mark| line.contains(mark))
            || line.ends_with(".json")
            || is_shard_name(line)
            || (is_pattern
                && !line.contains(' ')
                && (scheme(line).is_some() || line.contains(['{', '*', '[', '$', '~'])))
            || [line, &format!("{folder}{line}")]
                .iter()
                .any(|it| self.surroundings.entry(it).is_some())
    }

    /// A relative path from the working folder, among the shards from this one on that lie in a list's.
    fn stray_among(&self, first_shard: u64, folder: &str) -> Option<String> {
        let added = self.list.parts.iter().filter(|(end, _)| *end > first_shard);
        let mut paths = added.filter_map(|(_, part)| match part {
            Part::Pattern(pattern) => Some(pattern.get(0)),
            Part::Manifest(_) => None,
        });
        paths.clone().find(|path| path.starts_with(folder))?;
        paths.find(|path| {
            matches!(Location::of(path), Location::Path(plain) if plain == *path)
                && !path.starts_with('/')
                && !path.starts_with(folder)
        })
    }

    /// Replaces `${X}` by the variable `WDS_X`, whose value may hold more of them.
    fn substitute(&self, piece: &str) -> Result<String> {
        let mut piece = piece.to_owned();
        for _ in 0..=MOST_SUBSTITUTION_ROUNDS {
            let (before, mut rest, after) = expandable(&piece);
            if find_variable(rest).is_none() {
                return Ok(piece);
            }
            let mut replaced = before.to_owned();
            while let Some((head, name, tail)) =
                find_variable(rest).filter(|_| replaced.len() < LONGEST_SOURCE)
            {
                let value =
                    self.surroundings.variable(&format!("WDS_{name}")).ok_or_else(|| {
                        Error::usage(
                            format!("${{{name}}} has no value"),
                            format!("Set the environment variable WDS_{name}"),
                        )
                    })?;
                replaced.extend([head, &value]);
                rest = tail;
            }
            piece = replaced + rest + after;
        }
        Err(Error::usage(
            "its variables keep naming further ones",
            "Make sure that none names itself",
        ))
    }

    /// A file that was found by name must not pass for a command or for standard input.
    fn push_path(&mut self, path: &str) -> Result<()> {
        let is_plain = Location::of(path) == Location::Path(path.into()) || path.contains("://");
        self.push(Pattern::literal(path).between(if is_plain { "" } else { "./" }, ""))
    }

    fn push(&mut self, pattern: Pattern) -> Result<()> {
        self.check_room(pattern.count())?;
        self.list.push(Part::Pattern(pattern));
        Ok(())
    }

    fn check_room(&self, more: u64) -> Result<()> {
        self.options.check_shard_count(self.list.len().saturating_add(more))
    }
}

/// Fails if the environment forbids `pipe:` commands.
pub fn check_commands_allowed(surroundings: &dyn Surroundings) -> Result<()> {
    if surroundings.variable("WDS_SECURE").is_some_and(|value| !matches!(&*value, "" | "0")) {
        let problem = "commands are refused, because WDS_SECURE is set";
        return Err(Error::usage(problem, "Name a file instead, or unset it"));
    }
    Ok(())
}

/// Looking into a URL costs a request, so its name decides whether it is a shard.
fn stands_for_others(address: &str) -> bool {
    let is_listing =
        is_listable(address) && (address.ends_with('/') || address.contains(WILDCARDS));
    scheme(address).is_some() && (is_index_name(address) || is_listing)
}

/// Whether names such as `train-0.tar` stand beside names such as `test-0.tar`.
fn has_several_splits(names: &[String]) -> bool {
    let has = |splits: &[&str]| {
        let mut words =
            names.iter().flat_map(|name| name.split(|c: char| !c.is_ascii_alphabetic()));
        words.any(|word| splits.contains(&word))
    };
    has(&["train"]) && has(&["val", "valid", "validation", "test", "dev"])
}

fn is_index_name(address: &str) -> bool {
    [".json", ".txt"].iter().any(|suffix| file_name(address).ends_with(suffix))
}

fn is_listable(address: &str) -> bool {
    scheme(address).is_some_and(|scheme| ["s3", "gs", "az", "hf"].contains(&scheme))
}

/// Energon's folder, if the path names it or a file in it.
fn energon_folder(path: &str) -> Option<&str> {
    let candidates = [path, folder_of(path)].map(|folder| folder.trim_end_matches('/'));
    candidates.into_iter().find(|folder| folder.rsplit('/').next() == Some(ENERGON_FOLDER))
}

/// The part in which braces and variables count, with what comes before and after it.
fn expandable(piece: &str) -> (&str, &str, &str) {
    if scheme(piece).is_some() { url_parts(piece) } else { ("", piece, "") }
}

fn find_variable(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("${").find_map(|(start, _)| {
        let (name, tail) = text[start + 2..].split_once('}')?;
        let is_name = !name.is_empty()
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        is_name.then_some((&text[..start], name, tail))
    })
}

/// Splits at `::`, but not in an IPv6 host or in a URL's query.
fn split_pieces(mut source: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        let searched = if scheme(source).is_some() {
            source.split('?').next().unwrap_or(source)
        } else {
            source
        };
        let is_in_host = |at: usize| {
            searched[..at].rfind('[').is_some_and(|open| {
                searched[..open].ends_with(['/', '@']) && !searched[open..at].contains([']', '/'])
            })
        };
        let Some((at, _)) = searched.match_indices("::").find(|(at, _)| !is_in_host(*at)) else {
            pieces.push(source);
            return pieces;
        };
        pieces.push(&source[..at]);
        source = &source[at + 2..];
    }
}
