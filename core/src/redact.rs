//! Masks credentials in addresses before they appear in a message.

use crate::location::{scheme, url_parts};

const MASK: &str = "***";
/// In a command, what follows a word that holds one of these is masked.
const SECRET_WORDS: [&str; 9] =
    ["token", "secret", "pass", "key", "auth", "bearer", "cookie", "credential", "signature"];
/// Flags of curl, wget and sshpass whose value is a credential or may hold one.
const SECRET_FLAGS: [&str; 7] = ["-u", "-U", "-H", "-b", "-p", "--user", "--header"];

/// The address without the user information and the query of its URLs. In a `pipe:` command, the
/// values of flags and variables that look like credentials are masked too.
pub fn redact(address: &str) -> String {
    match address.strip_prefix("pipe:") {
        Some(command) => format!("pipe:{}", redact_command(command)),
        None if scheme(address).is_some() => redact_url(address),
        None => address.to_owned(),
    }
}

fn redact_url(url: &str) -> String {
    let (origin, path, query) = url_parts(url);
    let origin = match origin.find("://").zip(origin.rfind('@')) {
        Some((colon, at)) => format!("{}://{MASK}{}", &origin[..colon], &origin[at..]),
        None => origin.to_owned(),
    };
    let query = if query.is_empty() { String::new() } else { format!("?{MASK}") };
    format!("{origin}{path}{query}")
}

fn redact_command(command: &str) -> String {
    let names_secret =
        |text: &str| SECRET_WORDS.iter().any(|word| text.to_ascii_lowercase().contains(word));
    let is_secret_flag = |flag: &str| {
        SECRET_FLAGS.contains(&flag)
            || flag.starts_with('-') && (names_secret(flag) || flag.ends_with("-user"))
    };
    let mut is_value_of_secret = false;
    let mut shown = Vec::new();
    for word in shell_words(command) {
        let assigned = word.split_once(['=', ':']).filter(|(name, _)| !name.contains('/'));
        let glued_flag = word.get(..2).filter(|flag| word.len() > 2 && ["-u", "-H"].contains(flag));
        shown.push(match (quoted_words(word), glued_flag, assigned) {
            _ if is_value_of_secret => MASK.to_owned(),
            // A quoted command, as for ssh or sh -c.
            (Some(inner), ..) => {
                format!("{0}{1}{0}", &word[..1], redact_command(inner))
            }
            (_, Some(flag), _) => format!("{flag}{MASK}"),
            (.., Some((name, _))) if is_secret_flag(name) || names_secret(name) => {
                format!("{}{MASK}", &word[..=name.len()])
            }
            _ if word.contains("://") => {
                let url = word.trim_end_matches(['\'', '"']);
                redact_url(url) + &word[url.len()..]
            }
            _ => word.to_owned(),
        });
        is_value_of_secret = !is_value_of_secret && assigned.is_none() && is_secret_flag(word);
    }
    shown.join(" ")
}

fn quoted_words(word: &str) -> Option<&str> {
    let inner =
        ['\'', '"'].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote))?;
    inner.contains(' ').then_some(inner)
}

/// Splits at spaces outside quotes.
fn shell_words(command: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_escaped) = (None, false);
    let is_separator = move |character: char| {
        match (character, quote) {
            _ if std::mem::take(&mut is_escaped) => {}
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open)) if open == character => quote = None,
            (_, None) => return character.is_whitespace(),
            _ => {}
        }
        false
    };
    command.split(is_separator).filter(|word| !word.is_empty())
}
