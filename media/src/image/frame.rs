//! Where the pixels of a stored region go in the output, which may be turned and padded.

use crate::placement::{Placement, Region, Size, Turn};

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// The part of the stored image that is shown, along the stored axes.
    pub region: Region,
    /// What that part is resized to, before it is turned.
    pub resized: Size,
    /// Where it then begins in the output.
    corner: [u32; 2],
    output: Size,
    turn: Turn,
}

impl Frame {
    pub fn new(placement: &Placement) -> Self {
        let Placement { source, region, output, turn, .. } = *placement;
        let shown = [0, 1].map(|axis| {
            let ((start, length), end) = (region.spans()[axis], source.sides()[axis]);
            let side = output.sides()[axis];
            let in_output =
                |place: f64| ((place - start) * side / length).round().clamp(0.0, side) as u32;
            let (first, last) = (in_output(0.0), in_output(end));
            let span =
                if f64::from(last - first) < side { (0.0, end) } else { (start.max(0.0), length) };
            (first, last - first, span, end)
        });
        let (stored, mirrors) = (turn.swapped(shown), turn.mirrors());
        let spans = [0, 1].map(|axis| match (stored[axis], mirrors[axis]) {
            ((.., (start, length), end), true) => ((end - start - length).max(0.0), length),
            ((.., span, _), false) => span,
        });
        Self {
            region: Region::of_spans(spans),
            resized: Size { width: stored[0].1, height: stored[1].1 },
            corner: shown.map(|(first, ..)| first),
            output,
            turn,
        }
    }

    /// Whether the resized region is the output as it is.
    pub fn is_plain(&self) -> bool {
        self.turn.is_upright() && self.resized == self.output
    }

    /// For each pixel of the output that is no padding, its number, and its column and row in the resized region.
    pub fn visit(&self, mut each: impl FnMut(usize, [usize; 2])) {
        let (shown, [mirrors_x, mirrors_y]) = (self.turn.size(self.resized), self.turn.mirrors());
        let [left, top] = self.corner.map(|start| start as usize);
        let [last_x, last_y] =
            [self.resized.width, self.resized.height].map(|side| side as usize - 1);
        for row in 0..shown.height as usize {
            for column in 0..shown.width as usize {
                let [x, y] = self.turn.swapped([column, row]);
                let stored = [
                    if mirrors_x { last_x - x } else { x },
                    if mirrors_y { last_y - y } else { y },
                ];
                each((top + row) * self.output.width as usize + left + column, stored);
            }
        }
    }
}
