// Browsers keep the last thousand or so pictures decoded, so a tile gets no more pixels than it shows.

/** A photograph takes tens of megabytes while it is decoded. */
const lanes = [Promise.resolve(), Promise.resolve()];
let canvas: OffscreenCanvas | undefined;

/** A picture that is small already, or that cannot be decoded here, is returned as it is. */
export function thumbnail(picture: Blob, side: number, isOpaque: boolean, signal: AbortSignal): Promise<Blob> {
  const made = (lanes.shift() as Promise<void>).then(() => {
    signal.throwIfAborted();
    return shrink(picture, side, isOpaque).catch(() => picture);
  });
  lanes.push(made.then(ignore, ignore));
  return made;
}

function ignore(): void {}

async function shrink(picture: Blob, side: number, isOpaque: boolean): Promise<Blob> {
  const whole = await createImageBitmap(picture);
  try {
    const scale = side / Math.max(whole.width, whole.height);
    if (scale >= 1) return picture;
    canvas ??= new OffscreenCanvas(1, 1);
    [canvas.width, canvas.height] = [Math.ceil(whole.width * scale), Math.ceil(whole.height * scale)];
    const context = canvas.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
    context.imageSmoothingQuality = "medium";
    context.drawImage(whole, 0, 0, canvas.width, canvas.height);
    return canvas.convertToBlob({ type: isOpaque ? "image/jpeg" : "image/png", quality: 0.9 });
  } finally {
    whole.close();
  }
}
