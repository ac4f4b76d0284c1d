"""The viewer leads from a job's error to its damage, and claims only what it has checked."""

import re
import shlex
import subprocess
import threading

import pytest
from playwright.sync_api import expect
from remote import environment, official, s3_environment
from support import PREFIX, json_lines, run, tar_bytes, wds, wds_json, write_files
from viewing import viewing


def texts(prefix, count=40, size=100):
    return tar_bytes((f"{prefix}_{number:04}.txt", "x" * size) for number in range(count))


def cut(shard):
    """Within its 31st sample."""
    return shard[: 30 * 1024 + 550]


def error_of(*arguments, **keywords):
    return wds("batches", *arguments, status=1, **keywords).errors


@pytest.mark.parametrize("source", ["{0..12}.tar", "pipe:cat {0..12}.tar || true", "pipe:cat {0..12}.tar -"])
def test_a_pasted_error_leads_to_its_own_shard(viewer, tmp_path, source):
    write_files(tmp_path, {f"{n}.tar": texts(f"s{n}") for n in range(13)} | {"10.tar": cut(texts("s10"))})
    error = error_of(source, cwd=tmp_path, input=b"").removeprefix("wds: error: ")
    warning = "wds: warning: 3.tar: offset 1024: something odd.\n"
    logs = [
        f"{warning}wds: error: {error}",
        f'Traceback (most recent call last):\n  File "a.py"\nlibwds.DataError: {error}RuntimeError: a worker died',
        f"{warning}terminate called after throwing an instance of 'wds::DataError'\n  what():  {error}",
    ]
    with viewing(source, cwd=tmp_path, stdin=subprocess.DEVNULL) as address:
        viewer.page.goto(address)
        for log in logs:
            viewer.paste(log)
            viewer.expect_sample("s10_0030")
            expect(viewer.sample).to_contain_text("cut short")


def test_equal_names_are_told_apart_or_it_says_that_it_cannot_tell(viewer, server, tmp_path):
    write_files(tmp_path, {"de/0.tar": texts("de"), "en/0.tar": cut(texts("en"))})
    error = error_of(tmp_path / "en/0.tar")
    viewer.open(src=f"{server.url}/{{de,en}}/0.tar")
    expect(viewer.page.get_by_label("Shards").locator(".name")).to_have_text(["All shards", "de/0.tar", "en/0.tar"])
    for wrong, words in [
        (error.replace("/en/", "/fr/"), "cannot be told which of 2 shards"),
        (error.replace("0.tar", "7.tar"), "names none of these shards"),
        (error.replace("/en/", "/de/"), "but"),
    ]:
        viewer.paste(wrong)
        expect(viewer.problems).to_contain_text(words)
    viewer.paste(error.replace(f"{tmp_path}/en/0.tar", "https://host.test/en/0.tar?sig=SECRET"))
    viewer.expect_sample("en_0030")
    expect(viewer.sample).not_to_contain_text("another folder")
    viewer.open(src=f"{server.url}/en/0.tar")
    viewer.paste(error.replace("/en/", "/fr/"))
    expect(viewer.sample).to_contain_text("in another folder")
    viewer.open(src=f"{server.url}/de/0.tar")
    viewer.paste("wds: error: de/0.tar: the shard has changed: its checksum differs")
    viewer.expect_text("What the message reports has not been found")


def test_errors_of_a_whole_shard_lead_to_its_findings(viewer, server, tmp_path):
    write_files(tmp_path, {f"s-{n}.tar": texts(f"s{n}", 60, 300_000) for n in range(3)})
    wds("index", "s-{0..2}.tar", "-o", "m.json", cwd=tmp_path)
    with (tmp_path / "s-1.tar").open("r+b") as shard:
        shard.truncate(17_000_100)
    (tmp_path / "s-2.tar").unlink()
    for error, words in [
        (error_of(tmp_path / "m.json"), "it has 17000100 bytes"),
        (error_of(tmp_path / "s-2.tar"), "404"),
    ]:
        viewer.open(src=f"{server.url}/m.json")
        viewer.paste(error)
        expect(viewer.page.get_by_role("heading", name=re.compile("error.* in this shard"))).to_be_visible()
        expect(viewer.problems.filter(has_text=words)).to_have_count(1)
        viewer.expect_text("Only the shard s-")


def test_each_mismatched_shard_has_its_findings_and_show_survives_a_failed_jump(viewer, server, tmp_path):
    def shard(number, odd):
        return tar_bytes((f"{number}_{n}.{name}", "x") for n in range(100) for name in ["txt", "cls"][: 1 + (n >= odd)])

    write_files(
        tmp_path, {"m-0.tar": shard(0, 0), "m-1.tar": shard(1, 25), "m-2.tar": shard(2, 10), "m-3.tar": "<html>"}
    )
    viewer.open(src=f"{server.url}/m-{{0..3}}.tar", view="findings")
    expect(viewer.page.get_by_label("Shards").get_by_role("img")).to_have_count(3)
    viewer.page.get_by_role("link", name="m-2.tar").click()
    viewer.expect_text("0 errors, 10 warnings in this shard")
    viewer.page.get_by_role("link", name="Show all").click()
    viewer.view("Samples")
    viewer.jump("key", "no such key")
    viewer.expect_text("No sample has the key")
    viewer.view("Findings")
    viewer.problems.filter(has_text='"1_3"').get_by_role("link", name="Show").click()
    viewer.expect_sample("1_3")
    expect(viewer.sample.locator(".problem")).to_contain_text('"1_3" has the fields txt')
    viewer.view("Findings")
    viewer.problems.filter(has_text="HTML").get_by_role("link", name="Show").click()
    viewer.expect_text("There are no samples here")
    viewer.page.get_by_role("link", name="m-0.tar").click()
    expect(viewer.keys.first).to_have_text("0_0")
    expect(viewer.sample).to_be_hidden()


def test_a_split_sample_is_a_finding_of_the_later_shard_whichever_is_opened_first(viewer, server, tmp_path):
    write_files(tmp_path, {"0.tar": tar_bytes([("a.txt", "")]), "1.tar": tar_bytes([("a.cls", "")])})
    viewer.open(src=f"{server.url}/{{0..1}}.tar", shard=1)
    expect(viewer.status).to_have_text("Scanned 1 sample of this shard")
    viewer.page.get_by_role("link", name="Show all").click()
    viewer.view("Findings")
    expect(viewer.problems.filter(has_text="is split")).to_contain_text(re.compile(r"lie in \S+/0.tar\.\S+/1.tar"))


def test_a_stalled_request_can_be_cancelled_and_ends_by_itself(viewer, server, zoo):
    is_healthy, has_stalled = threading.Event(), threading.Event()

    def stall(request):
        if "-2" in request.path and not is_healthy.is_set():
            has_stalled.set()
            return not request.connection.recv(1)
        return False

    server.before = stall
    viewer.open(src=f"{server.url}/pets-{{0..2}}.tar")
    expect(viewer.status).to_contain_text("Scanned 200 samples")
    assert has_stalled.wait(60)
    viewer.button("Cancel").click()
    is_healthy.set()
    viewer.button("Scan all").click()
    expect(viewer.status).to_have_text("Scanned all 300 samples")
    is_healthy.clear()
    viewer.open(src=f"{server.url}/pets-2.tar", stall_timeout=1)
    expect(viewer.problems).to_contain_text("sent nothing for 1 s")


def test_a_verification_that_was_refused_or_stopped_is_not_claimed(viewer, server, zoo):
    viewer.open(src=f"{server.url}/pets.json", view="findings")
    expect(viewer.status).to_have_text("Scanned all 300 samples")
    server.before = lambda request: "-1.tar" in request.path and not request.send_error(403)
    viewer.button("Read every byte").click()
    viewer.expect_text("Some bytes could not be read")
    release = threading.Event()
    server.before = lambda request: not release.wait(20)
    viewer.button("Read every byte").click()
    viewer.view("Plots")
    viewer.view("Findings")
    viewer.button("Stop reading").click()
    viewer.expect_text("Reading every byte was cancelled")
    release.set()
    viewer.button("Read every byte").click()
    viewer.expect_text("Every byte has been read")
    expect(viewer.page.locator(".problem.error")).to_have_count(0)


def test_signed_addresses_that_expire_during_a_scan(viewer, s3, server, tmp_path):
    env = s3_environment(s3.url)
    wds("repack", "-", "-o", "s3://data/signed/0.tar", "--manifest=none", input=texts("s", 400, 100_000), env=env)
    sign = """
import botocore.config, botocore.session
client = botocore.session.get_session().create_client("s3", config=botocore.config.Config(signature_version="s3v4"))
print(client.generate_presigned_url("get_object", {"Bucket": "data", "Key": "signed/0.tar"}, ExpiresIn=12))
"""
    address = official(sign, env=env).decode().strip()
    viewer.open(src=address)
    expect(viewer.keys.first).to_have_text("s_0000")
    while viewer.page.request.get(address, headers={"Range": "bytes=0-0"}).ok:
        viewer.page.wait_for_timeout(200)
    viewer.button("Scan all").click()
    viewer.expect_text("Stopped: the server answered 403")
    expect(viewer.status).not_to_contain_text("all")
    assert "Signature" not in viewer.page.locator("body").inner_text()


@pytest.mark.parametrize("tail", ["exact", "drop", "pad"])
def test_the_plan_has_the_trainers_holes_and_repeats_and_its_command_prints_it(viewer, tmp_path, tail):
    members = [(f"p{n:02}.{name}", "x") for n in range(60) for name in ["cls", "txt"][: 1 + (n % 7 > 0)]]
    write_files(tmp_path, {"0.tar": tar_bytes(members)})
    wds("index", "0.tar", "-o", "m.json", cwd=tmp_path)
    flags = ["--batch-size=8", "--fields=cls,txt", "--on-missing=skip", f"--tail={tail}", "--rank-from-environment"]
    with viewing("m.json", *flags, cwd=tmp_path, env=environment(RANK=1, WORLD_SIZE=2)) as address:
        viewer.page.goto(f"{address}#view=plan&num_workers=2&step=1")
        viewer.expect_text("since readers skip")
        _, *command = shlex.split(viewer.page.locator(".notice code").inner_text())
        [batch] = [
            it for it in json_lines(run(PREFIX / "bin/wds", *command, "--json", cwd=tmp_path)) if it["step"] == 1
        ]
        assert "--rank 1" in " ".join(command)
        expect(viewer.keys).to_have_text(batch["keys"])
        expect(viewer.items.get_by_text("repeat")).to_have_count(batch["padding"])


def test_the_plan_of_a_damaged_shard(viewer, tmp_path):
    damaged = bytearray(texts("s"))
    damaged[5 * 1024 + 150] ^= 1
    (tmp_path / "0.tar").write_bytes(damaged)
    wds("index", "0.tar", "-o", "m.json", "--on-error=skip", cwd=tmp_path)
    flags = ["--batch-size=8", "--on-error=skip", "--shuffle", "--tail=pad"]
    with viewing("m.json", *flags, cwd=tmp_path) as address:
        for batch in wds_json("batches", "m.json", *flags, cwd=tmp_path):
            viewer.page.goto(f"{address}#view=plan&step={batch['step']}")
            expect(viewer.keys).to_have_text(batch["keys"])


def test_the_plans_boxes_repeats_and_empty_epochs(viewer, zoo):
    with viewing(zoo / "pets.json", "--repeats=3", "--batch-size=16") as address:
        viewer.page.goto(f"{address}#view=plan")
        viewer.items.first.click()
        for _ in range(3):
            viewer.button("Next (→)").click()
        viewer.expect_sample("pet/0001")
        viewer.button("Close (Esc)").click()
        box = viewer.page.get_by_label("Batch size")
        box.fill("")
        # Anything that draws the page again.
        viewer.page.evaluate("dispatchEvent(new Event('hashchange'))")
        box.press_sequentially("32")
        expect(box).to_have_value("32")
        viewer.page.goto(f"{address}#view=plan&world_size=8&batch_size=200&tail=drop")
        viewer.expect_text("This epoch has no step")


def test_plots_say_what_they_leave_out(viewer, tmp_path):
    members = [(f"d{n}.v{n}.{name}", "x") for n in range(150) for name in "ab"]
    members += [(f"{n}.f{field:02}", "x" * (n % 3)) for n in range(50) for field in range(12)]
    (tmp_path / "s.tar").write_bytes(tar_bytes(members))
    viewer.choose(tmp_path / "s.tar")
    viewer.view("Plots")
    expect(viewer.page.get_by_label("Fields").locator(".count")).to_have_text(["50"] * 12)
    viewer.expect_text("of rare ones are not counted")
    viewer.button("4 more plots").click()
    columns = viewer.page.get_by_label("Sizes of f11").locator(".histogram > span[title]")
    expect(columns).to_have_count(3)
    assert [it.get_attribute("title") for it in columns.all()] == [
        f"{17 - size // 2} samples of {size} B" for size in range(3)
    ]
