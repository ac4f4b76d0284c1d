//! Standard output: JSON lines for programs, and text that is safe for a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use serde::Serialize;
use wds_core::text::{needs_escape, printable};

pub struct Output {
    writer: BufWriter<StdoutLock<'static>>,
    is_terminal: bool,
}

impl Output {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            is_terminal: io::stdout().is_terminal(),
        }
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        if !self.is_terminal {
            serde_json::to_writer(&mut self.writer, value)?;
            return self.end_line();
        }
        // JSON itself lets some controls through.
        for character in serde_json::to_string(value)?.chars() {
            if needs_escape(character) {
                write!(self.writer, "\\u{:04x}", u32::from(character))?;
            } else {
                write!(self.writer, "{character}")?;
            }
        }
        self.end_line()
    }

    /// A command's result, as JSON or as a line of text.
    pub fn result(as_json: bool, value: &impl Serialize, text: impl Display) -> io::Result<()> {
        Self::report(as_json, value, |output| output.line(text))
    }

    /// The same, for text of several lines.
    pub fn report(
        as_json: bool,
        value: &impl Serialize,
        print: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut output = Self::new();
        if as_json {
            output.json(value)?
        } else {
            print(&mut output)?
        }
        output.flush()
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        self.name(text.to_string().as_bytes())?;
        self.end_line()
    }

    pub fn text(&mut self, text: impl Display) -> io::Result<()> {
        write!(self.writer, "{text}")
    }

    /// Escaped everywhere, since a pipe often ends at a terminal too, and a line must stay one line.
    pub fn name(&mut self, name: &[u8]) -> io::Result<()> {
        self.writer.write_all(printable(name).as_bytes())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        self.writer.write_all(b"\n")?;
        if self.is_terminal { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A name for JSON: its lossy text, and its exact bytes in hexadecimal if that lost any.
pub fn lossy(name: &[u8]) -> (Cow<'_, str>, Option<String>) {
    let text = String::from_utf8_lossy(name);
    let exact = matches!(text, Cow::Owned(_)).then(|| hex::encode(name));
    (text, exact)
}

/// As in "1 shard" and "2 shards".
pub fn counted(count: u64, thing: &str) -> String {
    let ending = if thing.ends_with("ch") { "es" } else { "s" };
    format!("{count} {thing}{}", if count == 1 { "" } else { ending })
}
