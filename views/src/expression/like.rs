//! SQL's `LIKE`, where `%` stands for any text and `_` for one character.

pub(super) fn is_like(text: &str, pattern: &str, escape: Option<char>) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // Only the last % ever needs to take more of the text.
    let mut after_percent = None;
    loop {
        let fits = match pattern.next() {
            Some(mark) if Some(mark) == escape => {
                pattern.next().is_some_and(|it| text.next() == Some(it))
            }
            Some('%') => {
                after_percent = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            None if text.as_str().is_empty() => return true,
            wanted => wanted.is_some() && text.next() == wanted,
        };
        if !fits {
            let Some((rest, retried)) = &mut after_percent else { return false };
            if rest.next().is_none() {
                return false;
            }
            (text, pattern) = (rest.clone(), retried.clone());
        }
    }
}
