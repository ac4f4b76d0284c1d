"""The npm package as it is packed, in Node and in a page, against the command and NumPy."""

import gzip
import io
import json
import tarfile

import group_data
import numpy as np
import pytest
import view_data
from manual import samples
from remote import noise_shard, write_dataset
from serving import serve
from support import ROOT, as_flags, link, run, tar_bytes, tool, wds, wds_json
from webdataset import tenbin

PRELUDE = """
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { Readable } from "node:stream";
import { WdsError, expand, open } from "libwds";
const given = JSON.parse(fs.readFileSync(0));
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const all = async (items) => { const list = []; for await (const item of items) list.push(item); return list; };
const keys = async (samples) => (await all(samples)).map((sample) => sample.key);
const failure = (work) => work().then(() => null, (error) => error instanceof WdsError && error.message);
const listed = ({ key, keyHex, indexInShard, offset, fields }) => ({
  key, key_hex: keyHex, index_in_shard: indexInShard, offset,
  fields: Object.fromEntries([...fields].map(([name, data]) => [name, { size: data.length, sha256: sha256(data) }])),
});
"""


@pytest.fixture(scope="module")
def project(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (packed,) = (ROOT / "dist").glob("libwds-*.tgz")
    (folder / "package.json").write_text('{"type": "module"}')
    run(tool("npm"), "install", "--offline", "--no-audit", packed, cwd=folder)
    return folder


@pytest.fixture
def node(project):
    """Runs the body of a function, which finds the keywords in `given`, and returns its result."""

    def evaluate(body, **given):
        program = f"{PRELUDE} console.log(JSON.stringify(await (async () => {{ {body} }})()));"
        data = json.dumps(given, default=str).encode()
        done = run(tool("node"), "--input-type=module", "--eval", program, input=data, cwd=project)
        assert done.errors == ""
        return json.loads(done.stdout)

    return evaluate


def listed(*arguments):
    samples = wds_json("ls", "--sha256", *arguments)
    return [{name: value for name, value in sample.items() if name != "url"} for sample in samples]


def test_the_wasm_is_small_and_imports_only_its_glue(project, node):
    wasm = project / "node_modules/libwds/dist/wds.wasm"
    assert len(gzip.compress(wasm.read_bytes(), 6)) < 280_000
    imports = node("return WebAssembly.Module.imports(new WebAssembly.Module(fs.readFileSync(given.wasm)))", wasm=wasm)
    assert {wanted["module"] for wanted in imports} == {"./core_bg.js"}


def test_the_corpus_is_read_as_natively_in_order_and_at_random(node, corpus):
    results = node(
        """
        const read = async (path) => {
          const options = { allow_missing_end: true, on_duplicate: "split" };
          const members = await all(await open(path, { ...options, members: true }));
          const dataset = await open(path, options);
          const samples = await all(dataset);
          const fetched = [];
          for (const one of samples.toReversed()) fetched.unshift(await dataset.shard(0).sample(one.indexInShard));
          return [members, samples, fetched].map((list) => list.map(listed));
        };
        const results = [];
        for (const path of given.paths) results.push(await read(path).catch((error) => error.message));
        return results;
        """,
        paths=[path for path, _ in corpus],
    )
    refused = set()
    for (path, facts), result in zip(corpus, results, strict=True):
        codec = {b"BZh": "bzip2", b"\xfd7z": "xz"}.get(path.read_bytes()[:3])
        if codec:
            assert f"cannot read {codec}" in result
            refused.add(codec)
            continue
        members, samples, fetched = result
        files = [member["fields"]["file"] for member in members if "file" in member["fields"]]
        assert files == [{"size": file["size"], "sha256": file["sha256"]} for file in facts["members"]], path
        assert samples == fetched == listed(path, "--allow-missing-end", "--on-duplicate=split"), path
    assert refused == {"bzip2", "xz"}


@pytest.mark.parametrize("ranges", [True, False])
def test_every_kind_of_input_gives_the_same_samples(node, server, shards, tmp_path, ranges):
    server.ranges = ranges
    wds("index", shards, "-o", tmp_path / "m.json")
    wds("repack", shards, "-o", tmp_path / "packed/z-%d.tar.zst", "--max-count=30")
    (tmp_path / "list.txt").write_text("s-0.tar\ns-{1,2}.tar\n")
    results = node(
        """
        const paths = await expand(given.shards);
        const blobs = paths.map((path) => new Blob([fs.readFileSync(path)]));
        const inputs = [
          blobs,
          blobs.map((blob) => new File([blob], "same.tar")),
          paths.map((path) => Readable.toWeb(fs.createReadStream(path, { highWaterMark: 700 }))),
          `${given.url}/s-{0..2}.tar`, new URL(`${given.url}/s-{0..2}.tar`), `${given.url}/m.json`,
          given.shards, given.folder, `${given.folder}/m.json`, `${given.folder}/list.txt`, `${given.folder}/packed`,
        ];
        const results = [];
        for (const input of inputs) results.push(await keys(await open(input)));
        for (const input of [blobs, `${given.url}/m.json`, `${given.folder}/packed`]) {
          const dataset = await open(input);
          const fetched = await Promise.all(Array.from({ length: 72 }, (_, number) => dataset.get(71 - number)));
          results.push(fetched.reverse().map((sample) => sample.text("txt") && sample.key));
        }
        return results;
        """,
        shards=shards,
        folder=tmp_path,
        url=server.url,
    )
    assert results == [[sample["key"] for sample in listed(shards)]] * 14


@pytest.mark.parametrize("source", ["m.json", "s-{0..2}.tar"])
def test_batches_plans_and_states_are_those_of_the_command(node, server, shards, tmp_path, source):
    wds("index", shards, "-o", tmp_path / "m.json")
    options = {"seed": 2**63 + 1, "epoch": 3, "world_size": 2, "rank": 1, "batch_size": 5, "tail": "pad"}
    flags = ["--shuffle", *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]
    expected = wds_json("batches", tmp_path / source, *flags)
    wds("batches", tmp_path / source, *flags, "--steps=2", "--save-state", tmp_path / "state")
    whole, resumed, state, planned = node(
        """
        const dataset = await open(given.source, { ...given.options, seed: 2n ** 63n + 1n, shuffle: true });
        const shown = ({ step, padding, samples }) => ({ step, padding, keys: samples.map((sample) => sample.key) });
        const stopped = dataset.batches();
        for await (const batch of stopped) if (batch.step === 1) break;
        const planned = [];
        for (let step = 0, plan = dataset.counts && dataset.plan(); step < plan?.endStep; step++) {
          const { samples, padding } = plan.batch(1, step);
          planned.push(shown({ step, padding, samples: await Promise.all(samples.map((n) => dataset.get(n))) }));
        }
        const epochs = [dataset.batches(), dataset.batches({ resume: fs.readFileSync(given.state) })];
        return [...(await Promise.all(epochs.map(all))).map((list) => list.map(shown)), [...stopped.state()], planned];
        """,
        source=f"{server.url}/{source}",
        options=options,
        state=tmp_path / "state",
    )
    assert (whole, resumed, bytes(state)) == (expected, expected[2:], (tmp_path / "state").read_bytes())
    assert planned == (expected if source == "m.json" else [])


def test_damage_is_an_error_and_the_check_is_that_of_the_command(node, tmp_path):
    members = [("a.x", "1"), ("b.x", "2"), ("a.y", "3"), link("c.x", "b.x"), link("d.x", "b.x", tarfile.SYMTYPE)]
    (tmp_path / "0.tar").write_bytes(tar_bytes(members))
    (tmp_path / "1.tar").write_bytes(tar_bytes([("b.x", "4"), ("e.x", "5" * 5000)])[:3000])
    *findings, totals = wds_json("check", tmp_path / "{0..1}.tar", status=1)
    report, failures, skipping = node(
        """
        const dataset = await open(given.source);
        const failures = await Promise.all([
          () => all(dataset), () => dataset.get(5), () => open(given.source, { sead: 1 }),
          async () => all(await open(new Blob([fs.readFileSync(given.first)]).stream())),
          async () => (await dataset.get(0)).bytes("jpg"), async () => dataset.plan(), () => dataset.get(-1),
        ].map(failure));
        const skipping = await open(given.source, { on_error: "skip" });
        return [await dataset.check(), failures, [await keys(skipping), skipping.warnings.map(({ kind }) => kind)]];
        """,
        source=tmp_path / "{0..1}.tar",
        first=tmp_path / "0.tar",
    )
    assert report["samples"] == totals["samples"] and len(findings) >= 4
    for ours, theirs in zip(report["findings"], findings, strict=True):
        assert (theirs | {"remedy": ours["remedy"]}).items() <= ours.items()
    reasons = ["offset 3000", "offset 3000", "no option", "hard link", "its fields are x", "wds index", "no sample -1"]
    assert all(reason in message for reason, message in zip(reasons, failures, strict=True)), failures
    assert skipping == [list("abacb"), ["key_returns", "symlink", "truncated"]]


def test_arrays_hold_what_numpy_saved(node, tmp_path):
    codes = ["?", "i1", "u1", *(order + kind + size for order in "<>" for kind in "iuf" for size in "248")]
    values = np.random.default_rng(0).uniform(0, 100, (2, 3, 4))
    arrays = [shaped.astype(code) for code in codes for shaped in (values, values.T, values[0, 0, :1].reshape(()))]
    arrays.append(np.zeros((0, 3)))
    fields = {}
    for name, save in {"npz": np.savez, "z.npz": np.savez_compressed}.items():
        save(buffer := io.BytesIO(), *arrays)
        fields[name] = buffer.getvalue(), arrays
    for number, array in enumerate(arrays):
        np.lib.format.write_array(buffer := io.BytesIO(), array, version=(1 + number % 3, 0))
        fields[f"{number}.npy.gz"] = gzip.compress(buffer.getvalue()), [array]
    native = [values.astype(code) for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u8", "f2", "f4", "f8"]]
    fields["ten"] = bytes(tenbin.encode_buffer(native)), native
    (tmp_path / "s.tar").write_bytes(tar_bytes((f"a.{name}", data) for name, (data, _) in fields.items()))
    decoded = node(
        """
        const [sample] = await all(await open(given.shard));
        const plain = ({ dtype, shape, values }) => [dtype, shape, Array.from(values, Number)];
        return [...sample.fields.keys()].map((name) => sample.arrays(name).map(plain));
        """,
        shard=tmp_path / "s.tar",
    )
    assert decoded == [
        [[a.dtype.name, list(a.shape), a.ravel().tolist()] for a in saved] for _, saved in fields.values()
    ]


def test_the_types_accept_a_program_and_refuse_a_wrong_option(project):
    (project / "use.ts").write_text(
        """
        import { type Finding, open, type Sample } from "libwds";
        const dataset = await open(new Blob([]), { on_error: "skip", seed: 1n, memory_budget: "64MB" });
        export const first: Sample = await dataset.get(0);
        export const findings: Finding[] = (await dataset.check({ max_findings: 1 })).findings;
        for await (const { samples } of dataset.batches({ batch_size: 2 })) samples[0]?.arrays("npy")[0]?.shape;
        // @ts-expect-error
        dataset.batches({ tail: "none" });
        """
    )
    run(tool("node-modules") / "tsc", "--strict", "--noEmit", "--module", "nodenext", "use.ts", cwd=project)
    only_node = ["--lib", "es2023", "--types", "node", "--typeRoots", tool("node-modules").parent / "@types"]
    run(tool("node-modules") / "tsc", "--strict", "--noEmit", "--module", "nodenext", *only_node, "use.ts", cwd=project)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_state_between_samples_repeats_none_or_is_refused(node, shards, tmp_path, batch_size):
    wds("index", shards, "-o", tmp_path / "m.json")
    rests = node(
        """
        const dataset = await open(given.source, { batch_size: given.size });
        const loader = dataset.batches(), rests = [];
        const rest = async () => (await keys(dataset.batches({ resume: loader.state() }).samples())).length;
        for await (const _ of loader.samples()) rests.push(await rest().catch((error) => error.kind));
        return rests;
        """,
        source=tmp_path / "m.json",
        size=batch_size,
    )
    assert rests == ["usage" if seen % batch_size else 72 - seen for seen in range(1, 73)]


def test_a_page_imports_it_without_a_bundler(project, browser):
    (project / "s.tar").write_bytes(tar_bytes([("a.json", '{"in": "page"}')]))
    program = """async () => {
        const { open } = await import("./node_modules/libwds/dist/index.js");
        const inputs = ["s.tar", (await fetch("s.tar")).body, await (await fetch("s.tar")).blob()];
        const values = [];
        for await (const sample of await open(inputs)) values.push(sample.json());
        return values;
    }"""
    with serve(project) as server, browser.new_page() as page:
        page.goto(server.url)
        assert page.evaluate(program) == [{"in": "page"}] * 3


@pytest.mark.parametrize(**samples("js"))
def test_the_manuals_sample(code, project, server, tmp_path):
    for shard in range(10):
        members = [(f"{shard}-{n}.{field}", "text") for n in range(130) for field in ("txt", "jpg")]
        (tmp_path / f"train-{shard:03}.tar").write_bytes(tar_bytes(members))
    program = code.replace("https://host", server.url)
    done = run(tool("node"), "--input-type=module", "--eval", program, cwd=project)
    assert (done.stdout.count(b" text 4\n"), done.errors) == (1300, "")


def test_node_ends_once_the_dataset_is_closed(node, server, tmp_path):
    members = [(f"{n}.bin", np.random.default_rng(n).bytes(50_000)) for n in range(400)]
    (tmp_path / "s.tgz").write_bytes(gzip.compress(tar_bytes(members), 0))
    body = "const dataset = await open(given.url), { key } = await dataset.get(3); dataset.close(); return key;"
    assert node(body, url=f"{server.url}/s.tgz") == "3"


def test_a_view_is_read_as_natively(node, server, tmp_path):
    expected = view_data.write_views(tmp_path, view_data.write(tmp_path))
    order = {"shuffle": True, "batch_size": 7, "world_size": 2, "rank": 1}
    for source in tmp_path / "both.json", f"{server.url}/both.json":
        found = node(
            """
            const dataset = await open(given.source);
            const keys = (batch) => batch.samples.map((sample) => sample.key);
            const batches = (await all(dataset.batches(given.order))).map(keys);
            const last = await dataset.get(dataset.sampleCount - 1);
            const samples = (await all(dataset)).map(listed);
            return { samples, last: listed(last), batches, check: await dataset.check() };
            """,
            source=source,
            order=order,
        )
        assert found["samples"] == listed(tmp_path / "both.json")
        assert found["last"] == found["samples"][-1]
        flags = as_flags(order)
        assert found["batches"] == [batch["keys"] for batch in wds_json("batches", tmp_path / "both.json", *flags)]
        assert found["check"] == {"findings": [], "samples": len(expected)}


@pytest.mark.parametrize(
    "job",
    [
        {"batch_by": "tokens", "batch_budget": 150.5},
        {"batch_by": "tokens", "batch_size": 4, "buckets": "1x5,1x40"},
        {"pack_by": "tokens", "row_length": 40, "pack": "cut", "batch_size": 4, "virtual_ranks": 4},
    ],
)
def test_groups_are_those_of_the_command(node, server, tmp_path, job):
    group_data.text(tmp_path)
    job = job | {"shuffle": True, "world_size": 2, "rank": 1, "pool_samples": 32}
    found = node(
        """
        const dataset = await open(given.source);
        const early = await failure(async () => dataset.plan(given.job));
        await dataset.loadMeasure("tokens");
        const batches = await all((await open(given.source, given.job)).batches());
        const keyed = batches.map((batch) => ({ ...batch, samples: batch.samples.map((sample) => sample.key) }));
        return { early, keyed, planned: dataset.plan(given.job).batch(1, 2) };
        """,
        source=f"{server.url}/text-sized.json",
        job=job,
    )
    assert "loadMeasure" in found["early"]
    flags = as_flags(job)
    for ours, line in zip(found["keyed"], wds_json("batches", tmp_path / "text-sized.json", *flags), strict=True):
        rows = enumerate(line.get("rows", []))
        segments = [{"row": n, "start": it["start"], "length": it["length"]} for n, row in rows for it in row]
        assert (ours["samples"], ours.get("bucket"), ours.get("segments", [])) == (
            line["keys"],
            line.get("bucket"),
            segments,
        )
    assert all(found["planned"].get(name) == found["keyed"][2].get(name) for name in ("bucket", "segments"))


def test_a_seekable_shard_is_read_only_where_it_is_needed(node, server, tmp_path):
    (tmp_path / "s.tgz").write_bytes(gzip.compress(noise_shard(0, 400), 1))
    wds("index", "s.tgz", "--seekable", "-o", "m.json", cwd=tmp_path)
    body = "const all = await open(given.url), last = await all.get(399); all.close(); return listed(last)"
    assert node(body, url=f"{server.url}/m.json")["fields"] == listed(tmp_path / "s.tgz")[399]["fields"]
    assert server.bytes_sent < 2_000_000


def test_a_shard_that_is_replaced_during_an_epoch_is_an_error(node, nginx):
    folder = write_dataset(nginx.www / "replaced-under-node")
    body = """
    const loader = (await open(given.url)).batches({ shuffle: true, block_samples: 2, window_samples: 8 });
    let step = 0;
    return failure(async () => { for await (const _ of loader) if (++step === 30) fs.utimesSync(given.shard, 1, 1); });
    """
    assert "changed on the server" in node(body, url=f"{nginx.url}/{folder.name}/m.json", shard=folder / "s-0.tar")
