// Reads shards in one of three ways, and prints the time as JSON. `make bench` calls this.
//
//   bench.js samples|entries|tar-stream SHARD...

import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { extract } from "tar-stream";
import { init, open } from "../dist/node.js";

let checksum = 0;
let members = 0;

/** Reads one byte in 64 of a payload, of which `before` bytes have come already. */
function consume(bytes, before = 0) {
  for (let at = -before & 63; at < bytes.length; at += 64) checksum += bytes[at];
}

const readers = {
  async samples(shards) {
    for await (const sample of await open(shards)) {
      for (const bytes of sample.fields.values()) consume(bytes);
      members += sample.fields.size;
    }
  },

  async entries(shards) {
    const dataset = await open(shards);
    for (let number = 0; number < dataset.shardCount; number++) {
      for (const entry of await dataset.shard(number).entries(0, Infinity)) members += entry.fields.length;
    }
  },

  // Events and large reads are its fastest use, and it is spared the grouping.
  async "tar-stream"(shards) {
    for (const shard of shards) {
      const archive = extract().on("entry", (_header, payload, next) => {
        let before = 0;
        members++;
        payload.on("end", next).on("data", (bytes) => {
          consume(bytes, before);
          before += bytes.length;
        });
      });
      await pipeline(createReadStream(shard, { highWaterMark: 1 << 20 }), archive);
    }
  },
};

const [reader, ...shards] = process.argv.slice(2);
const start = performance.now();
if (reader !== "tar-stream") await init();
await readers[reader](shards);
console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000, members, checksum }));
