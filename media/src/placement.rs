//! Where in a stored image a delivered one lies.

use std::fmt;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub width: u32,
    pub height: u32,
}

/// In pixels of the stored image.
#[derive(Clone, Copy, Default)]
pub(crate) struct Region {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

/// What a column has chosen for one image. It is what `like` copies and `report` tells.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    /// Of the stored image, once it is upright.
    pub source: Size,
    /// It passes the image's edges where the output is padded.
    pub region: Region,
    pub output: Size,
    pub is_flipped: bool,
    /// What has made it upright, and what would have if `orient` were set.
    pub turn: Turn,
    pub ignored_turn: Turn,
}

/// How an image is stored, by the number from 1 to 8 that EXIF has for that. 0 is upright too.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn(pub u8);

impl Turn {
    pub fn is_upright(self) -> bool {
        !(2..=8).contains(&self.0)
    }

    /// Takes a pair from the upright image's axes to the stored image's, or back.
    pub fn swapped<T>(self, [first, second]: [T; 2]) -> [T; 2] {
        if matches!(self.0, 5..=8) { [second, first] } else { [first, second] }
    }

    pub fn size(self, size: Size) -> Size {
        let [width, height] = self.swapped([size.width, size.height]);
        Size { width, height }
    }

    /// Which of the stored image's axes run backwards.
    pub fn mirrors(self) -> [bool; 2] {
        [matches!(self.0, 2 | 3 | 7 | 8), matches!(self.0, 3 | 4 | 6 | 7)]
    }

    /// The smallest EXIF data that says so: one directory with one entry.
    pub fn to_exif(self) -> Option<Vec<u8>> {
        let start = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0";
        (!self.is_upright()).then(|| [&start[..], &[self.0], &[0; 7]].concat())
    }
}

impl Size {
    pub fn area(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    pub fn sides(self) -> [f64; 2] {
        [self.width.into(), self.height.into()]
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {} pixels", self.width, self.height)
    }
}

impl Region {
    /// From the start and the length along each axis, the horizontal one first.
    pub fn of_spans([(left, width), (top, height)]: [(f64, f64); 2]) -> Self {
        Self { left, top, width, height }
    }

    pub fn spans(self) -> [(f64, f64); 2] {
        [(self.left, self.width), (self.top, self.height)]
    }
}

impl Placement {
    /// The same part of an image that is stored at another resolution.
    pub fn in_source(self, source: Size) -> Self {
        let spans = [0, 1].map(|axis| {
            let (start, length) = self.region.spans()[axis];
            let scale = source.sides()[axis] / self.source.sides()[axis];
            (start * scale, length * scale)
        });
        Self { source, region: Region::of_spans(spans), ..self }
    }

    /// Whether both show the same part, to within a pixel of the output.
    pub fn shows_same_as(self, other: Self) -> bool {
        let (own, other_spans) = (self.region.spans(), other.in_source(self.source).region.spans());
        let is_near = |axis: usize| {
            let ((start, length), (other_start, other_length)) = (own[axis], other_spans[axis]);
            let apart = (start - other_start).abs().max((length - other_length).abs());
            apart <= length / self.output.sides()[axis]
        };
        self.is_flipped == other.is_flipped && is_near(0) && is_near(1)
    }
}
