// Draws the files of the viewer's sample dataset: small landscapes, with captions, classes and arrays.
//
//   sample-files.js FOLDER

import { mkdirSync, writeFileSync } from "node:fs";
import { PNG } from "pngjs";

const SIDE = 160;
const SAMPLES = 480;
// The top of the sky, the horizon, the sun and the nearest hills.
const TIMES = {
  dawn: [0x4a6fb5, 0xffc9a3, 0xfff1c9, 0x2b2d52],
  noon: [0x2f8fe0, 0xcdeefb, 0xfffbe0, 0x1f5c3d],
  dusk: [0x3b2466, 0xff8a4c, 0xffd56b, 0x26122e],
  night: [0x070b24, 0x2c4a7c, 0xe9eefc, 0x050914],
  fog: [0x9aa7b1, 0xe9edee, 0xffffff, 0x3f5257],
  desert: [0x3aa6b9, 0xffe8b8, 0xffffff, 0x9c4a1e],
};
const NUMBERS = ["two", "three", "four", "five"];

let state = 1;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const between = (low, high) => low + (high - low) * random();
const mix = (from, to, share) => (share ? from.map((value, channel) => value + (to[channel] - value) * share) : from);

function ridge(level, isJagged) {
  const waves = [1, 2.3, 5.1].map((pace) => [pace * between(0.015, 0.03), between(0, 7), 11 / pace]);
  const wave = (angle) => (isJagged ? 1 - 2.4 * Math.abs(Math.sin(angle)) : Math.sin(angle));
  return Array.from({ length: SIDE }, (_, x) =>
    waves.reduce((y, [pace, phase, height]) => y - height * wave(pace * x + phase), level),
  );
}

function draw(colours, sun, ridges) {
  const [top, horizon, light, ground] = colours.map((colour) =>
    [16, 8, 0].map((shift) => Math.min(255, ((colour >> shift) & 255) * between(0.88, 1.12))),
  );
  const covered = (distance) => Math.max(0, Math.min(1, distance));
  const shades = ridges.map((_, depth) => mix(horizon, ground, (depth + 1.6) / (ridges.length + 0.6)));
  const picture = new PNG({ width: SIDE, height: SIDE });
  picture.data.fill(255);
  for (let y = 0; y < SIDE; y++) {
    const sky = mix(top, horizon, covered(y / (SIDE * 0.62)));
    for (let x = 0; x < SIDE; x++) {
      let colour = mix(sky, light, covered(sun.radius - Math.hypot(x - sun.x, y - sun.y)));
      for (let depth = 0; depth < ridges.length; depth++) {
        colour = mix(colour, shades[depth], covered(y - ridges[depth][x]));
      }
      picture.data.set(colour, 4 * (y * SIDE + x));
    }
  }
  return PNG.sync.write(picture, { colorType: 2 });
}

function npy(rows) {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${rows.length}, ${SIDE}), }`;
  const values = Float32Array.from(rows.flat(), (y) => 1 - y / SIDE);
  return Buffer.concat([
    Buffer.from(`\x93NUMPY\x01\0\x76\0${header.padEnd(117)}\n`, "latin1"),
    Buffer.from(values.buffer),
  ]);
}

for (let number = 0; number < SAMPLES; number++) {
  const [time, colours] = Object.entries(TIMES)[Math.floor(6 * random() ** 1.4)];
  const sun = { x: Math.round(between(20, 140)), y: Math.round(between(22, 75)), radius: Math.round(between(7, 19)) };
  const [count, isJagged] = [Math.floor(between(2, 6)), random() < 0.5];
  const ridges = Array.from({ length: count }, (_, depth) => ridge(86 + (60 * depth) / count, isJagged));
  const [land, side] = [isJagged ? "jagged peaks" : "rolling hills", sun.x < 80 ? "left" : "right"];
  const files = {
    png: draw(colours, sun, ridges),
    txt: `${NUMBERS[count - 2]} rows of ${land}, the ${time === "night" ? "moon" : "sun"} on the ${side}`,
    json: JSON.stringify({ scene: time, width: SIDE, height: SIDE, sun, ridges: count, jagged: isJagged }),
    "skyline.npy": npy(ridges),
  };
  const folder = `${process.argv[2]}/${time}`;
  mkdirSync(folder, { recursive: true });
  for (const [field, content] of Object.entries(files)) {
    writeFileSync(`${folder}/${String(number).padStart(4, "0")}.${field}`, content);
  }
}
