"""A microVM with --image: its disks, and its snapshots. test_snapshots.py has what all share."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from images import make_root
from service import Execution
from test_microvm import kernel, processes  # noqa: F401


@pytest.fixture
def weir(weir):
    weir.isolation = "microvm"
    return weir


@pytest.fixture
def root(weir):
    return make_root(weir.folder / "root")


def test_a_folder_is_packed_once_and_again_when_it_changes(weir, root):
    note = root / "etc/image"
    os.chown(note, 33, 34)
    note.chmod(0o600)

    def read():
        run = weir.shell("cat /etc/image; stat -c %u:%g /etc/image; echo guest > shared",
                         options=["--image", root, "--disk", "1M"]).ok()
        assert "the disk limit is not enforced in /workspace" in run.stderr
        return run.stdout

    with ThreadPoolExecutor() as pool:
        assert [each.result() for each in [pool.submit(read), pool.submit(read)]] == \
            ["small\n33:34\n"] * 2
    [first] = weir.state.glob("disks/*/*")
    assert (weir.workspace / "shared").read_text() == "guest\n"

    before = note.stat()
    note.write_text("large\n")
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read() == "large\n33:34\n"
    [second] = weir.state.glob("disks/*/*")
    assert second != first


def test_a_disk_from_before_a_file_was_a_secret_is_not_used(weir, root):
    link = weir.folder / "token"
    link.symlink_to(weir.write(root / "etc/token", "secret-from-a-file"))
    options = ["--image", root, "--workspace", ".:copy"]
    assert weir.run("cat", "/etc/token", options=options).ok().stdout == "secret-from-a-file"
    weir.policy(credentials=[{"name": "api", "from": {"file": str(link)}, "header": "Key: {}",
                              "scope": [{"host": "api.test"}]}])
    assert weir.shell("wc -c < /etc/token", options=options).ok().stdout == "0\n"


@pytest.mark.parametrize("user", ["ordinary"])
def test_a_snapshot_needs_nothing_but_itself(weir, user, kernel, root, service):  # noqa: F811
    weir.write("note", "copied\n")
    box = service.create(image=root, workspace=f"{weir.workspace}:copy", disk="8M")
    assert not processes("virtiofsd")
    assert box.shell("head -c 9M /dev/zero > big").status != 0
    box.shell("rm big; echo parent > mine; sleep 600 > /dev/null 2>&1 & echo $! > pid").ok()
    first = box.call("POST", "/snapshots", {}).ok().json["id"]
    box.remove()
    [memory] = weir.state.rglob("memory")
    assert memory.stat().st_blocks * 512 < 150 << 20 < 2 << 30 < memory.stat().st_size
    for folder in kernel, root, weir.state / "disks":
        shutil.rmtree(folder)
    (weir.workspace / "note").unlink()

    for limit, value in ("disk", "4M"), ("cpus", 1):
        stricter = {"version": 1, "limits": {limit: value}}
        assert limit in service.try_create(snapshot=first, policy=stricter).refused(400, "invalid")
    one, other = service.create(snapshot=first), service.create(snapshot=first)
    one.shell("echo one >> mine").ok()
    look = "kill -0 $(cat pid) && cat /etc/image note mine"
    assert other.shell(look).ok().stdout == "small\ncopied\nparent\n"

    service.call("DELETE", f"/v1/snapshots/{first}").ok()
    second = one.call("POST", "/snapshots", {}).ok().json["id"]
    assert service.create(snapshot=second).shell(look).ok().stdout == "small\ncopied\nparent\none\n"

    def complaint(name, change):
        path = weir.state / "snapshots" / second / "machine" / name
        path.write_bytes(change(path.read_bytes()))
        return service.try_create(snapshot=second).json["error"]["message"]

    message = complaint("devices", lambda saved: saved[:7] + b"\x63" + saved[8:])
    assert "QEMU cannot load the snapshot" in message and "migration stream version" in message
    assert "another version of weir" in complaint(
        "machine", lambda saved: saved.replace(b'"format":', b'"format":9'))


def test_with_file_servers_it_pauses_but_cannot_be_saved(weir, service):
    shared = weir.write(weir.folder / "shared/note", "seen\n").parent
    box = service.create(disk="3G", mounts=[f"{shared}:/shared"])
    assert "3/4 of the memory limit" in box.json["warnings"][0]
    assert "--image" in box.call("POST", "/snapshots", {}).refused(409, "cannot_snapshot")

    reader = box.start("sh", "-c", "set -e; until [ -e /shared/end ]; do ls -R /usr/lib/apt; done")
    for _ in range(5):
        box.call("POST", "/pause").ok()
        box.call("POST", "/resume").ok()
    weir.write(shared / "end", "")
    Execution(reader.events()).ok()
    assert box.exec("cat", "/shared/note").ok().stdout == "seen\n"
