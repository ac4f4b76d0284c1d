//! The pairs of samples and rows, in the order of the samples.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use wds_core::{Generator, Result};
use wds_io::tools::Sorter;

use crate::dataset::Piece;
use crate::workplace::{Workplace, temporary_file_failed};

/// The samples that have a row, in their order, with that row's content.
pub(crate) struct Partners {
    file: BufReader<File>,
    count: u64,
    left: u64,
    /// The number of the next sample, once it has been read.
    next: Option<u64>,
    /// Stands for all the pairs.
    pub digest: u64,
    /// The key of a sample that has no row.
    pub lonely_key: String,
}

impl Partners {
    /// The sort can only push its results, so they go to a file from which they can be pulled.
    pub(super) fn new(
        by_number: Sorter,
        workplace: &Workplace,
        lonely_key: String,
    ) -> Result<Self> {
        let mut out = BufWriter::new(
            tempfile::tempfile_in(workplace.folder()).map_err(temporary_file_failed)?,
        );
        let (mut left, mut digest) = (0, 0);
        by_number.drain(|number, _, entry| {
            let content = entry.first().map_or(&[][..], |(_, content)| content);
            (left, digest) = (left + 1, Generator::digest(digest ^ number, content));
            let pieces = [&number.to_le_bytes(), &(content.len() as u64).to_le_bytes(), content];
            pieces
                .into_iter()
                .try_for_each(|piece| out.write_all(piece))
                .map_err(temporary_file_failed)
        })?;
        let rewound =
            out.into_inner().map_err(Into::into).and_then(|mut file| file.rewind().map(|()| file));
        Ok(Self {
            file: BufReader::new(rewound.map_err(temporary_file_failed)?),
            count: left,
            left,
            next: None,
            digest,
            lonely_key,
        })
    }

    pub fn rewind(&mut self) -> Result<()> {
        (self.left, self.next) = (self.count, None);
        self.file.rewind().map_err(temporary_file_failed)
    }

    /// The position of the next sample that has a row, unless it lies past the piece.
    pub fn peek_in(&mut self, piece: &Piece) -> Result<Option<u64>> {
        if self.next.is_none() && self.left > 0 {
            (self.next, self.left) = (Some(self.number()?), self.left - 1);
        }
        Ok(self
            .next
            .map(|number| number - piece.first)
            .filter(|position| *position < piece.record.samples()))
    }

    /// The same with the row's content, and it goes on to the next.
    pub fn next_in(&mut self, piece: &Piece) -> Result<Option<(u64, Vec<u8>)>> {
        let Some(position) = self.peek_in(piece)? else { return Ok(None) };
        let mut content = vec![0; self.number()? as usize];
        self.file.read_exact(&mut content).map_err(temporary_file_failed)?;
        self.next = None;
        Ok(Some((position, content)))
    }

    fn number(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file
            .read_exact(&mut bytes)
            .map(|()| u64::from_le_bytes(bytes))
            .map_err(temporary_file_failed)
    }
}
