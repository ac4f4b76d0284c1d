//! Rotating, shearing and shifting.

use wide::f32x4;

use super::super::augmenting::Motion;
use super::super::column::Filter;
use crate::placement::Size;

pub(in crate::image) type FloatPixel = f32x4;

/// The copy that is read from repeats its edges so often, which spares each tap a test.
const BORDER: usize = 2;

pub(super) fn warp(
    (pixels, size): (&mut [[u8; 4]], Size),
    (motion, filter, [red, green, blue]): (Motion, Filter, [u8; 3]),
    copy: &mut Vec<FloatPixel>,
) {
    let (width, height) = (size.width as usize, size.height as usize);
    copy.clear();
    for row in 0..height + 2 * BORDER {
        let row = &pixels[row.saturating_sub(BORDER).min(height - 1) * width..][..width];
        let floats = |pixel: &[u8; 4]| f32x4::from_array(pixel.map(f32::from));
        copy.extend([floats(&row[0]); BORDER]);
        copy.extend(row.iter().map(floats));
        copy.extend([floats(&row[width - 1]); BORDER]);
    }
    let source =
        Source { copy, size, matrix: matrix(motion, size), background: [red, green, blue, 0] };
    match filter {
        Filter::Nearest => {
            source.sample(pixels, |part| if part < 0.5 { [1.0, 0.0] } else { [0.0, 1.0] })
        }
        Filter::Bilinear => source.sample(pixels, |part| [1.0 - part, part]),
        // Pillow's transforms have this cubic, which is sharper than that of its resizing.
        _ => source.sample(pixels, |part| {
            let (rest, both) = (1.0 - part, part * (1.0 - part));
            [-both * rest, rest + both * rest, part + both * part, -both * part]
        }),
    }
}

/// For each axis, how a place in the new image gives one in the old.
fn matrix(motion: Motion, size: Size) -> [[f64; 3]; 2] {
    let mut matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    match motion {
        Motion::Shear(axis, slope) => matrix[axis][1 - axis] = slope,
        Motion::Translate(axis, share) => matrix[axis][2] = share * size.sides()[axis],
        Motion::Rotate(degrees) => {
            let ((sine, cosine), [x, y]) =
                (degrees.to_radians().sin_cos(), size.sides().map(|it| it / 2.0));
            matrix = [
                [cosine, -sine, x - cosine * x + sine * y],
                [sine, cosine, y - sine * x - cosine * y],
            ];
        }
    }
    matrix
}

struct Source<'a> {
    copy: &'a [FloatPixel],
    size: Size,
    matrix: [[f64; 3]; 2],
    background: [u8; 4],
}

impl Source<'_> {
    /// `weights` gives those of the nearest pixels along an axis, from how far past the middle one a place lies.
    fn sample<const TAPS: usize>(
        &self,
        output: &mut [[u8; 4]],
        weights: impl Fn(f32) -> [f32; TAPS],
    ) {
        let ([width, height], stride) = (self.size.sides(), self.size.width as usize + 2 * BORDER);
        let split = |place: f64| {
            let place = place + (BORDER as f64 - 0.5);
            let whole = place as i32;
            (whole as usize + 1 - TAPS / 2, weights((place - f64::from(whole)) as f32))
        };
        for (row, y) in output.chunks_exact_mut(self.size.width as usize).zip(0..) {
            for (pixel, x) in row.iter_mut().zip(0..) {
                let (x, y) = (f64::from(x) + 0.5, f64::from(y) + 0.5);
                let [x, y] = self.matrix.map(|[by_x, by_y, shift]| by_x * x + by_y * y + shift);
                if !(0.0..width).contains(&x) || !(0.0..height).contains(&y) {
                    *pixel = self.background;
                    continue;
                }
                let ((left, across), (top, down)) = (split(x), split(y));
                // A level that is whole must not fall below itself by rounding.
                let mut sum = f32x4::splat(0.001);
                for (line, weight) in down.into_iter().enumerate() {
                    let taps = &self.copy[(top + line) * stride + left..][..TAPS];
                    sum += (1..TAPS)
                        .fold(taps[0] * across[0], |sum, it| sum + taps[it] * across[it])
                        * weight;
                }
                let levels =
                    sum.fast_max(f32x4::ZERO).fast_min(f32x4::splat(255.0)).fast_trunc_int();
                *pixel = levels.to_array().map(|level| level as u8);
            }
        }
    }
}
