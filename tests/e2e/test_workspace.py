"""What a guest can and cannot do to the host's folders that it is given."""

import os
import re
import socket
import stat
import subprocess

import pytest

from driver import wait_until

COMMIT = "git -c user.name=Guest -c user.email=guest@example.com commit -q"


def on_host(weir, script):
    return subprocess.run(["sh", "-ec", script], cwd=weir.workspace, env=weir.env, user=weir.uid,
                          group=weir.uid, check=True, stdout=subprocess.PIPE, text=True).stdout


def successes(weir, *attempts, **settings):
    """Those of the shell commands that succeed in one sandbox."""
    script = "".join(f"({attempt}) >&2 && echo {i}\n" for i, attempt in enumerate(attempts))
    return [attempts[int(i)] for i in weir.shell(script + "true", **settings).ok().stdout.split()]


def test_what_the_guest_writes_belongs_to_the_owner_and_has_no_privilege(weir, isolation, user):
    weir.write("given", "from the host\n")
    run = weir.shell("""
        cat given; mkdir folder; cp /bin/true program
        chmod 4755 program; chmod g+s program folder; chown 7:7 given
        python3 -c 'import os; os.open("born", os.O_CREAT, 0o6755)'
        python3 -c 'import os; os.mknod("node", 0o104755)'
        python3 -c 'import os, struct; os.setxattr("program", "security.capability",
                                                   struct.pack("5I", 0x2000001, 128, 0, 0, 0))'
        mknod device c 1 3
        ./program
    """).ok()
    assert run.stdout == "from the host\n"
    assert (weir.workspace / "folder").is_dir()
    for path in weir.workspace.iterdir():
        status = path.stat()
        assert (status.st_uid, status.st_gid) == (weir.uid, weir.uid), path
        assert not status.st_mode & (stat.S_ISUID | stat.S_ISGID), path
        assert not stat.S_ISCHR(status.st_mode) and os.listxattr(path) == [], path


def test_root_writes_as_the_owner_of_the_workspace(weir, isolation):
    os.chown(weir.workspace, 5000, 6000)
    weir.shell("touch new").ok()
    status = (weir.workspace / "new").stat()
    assert (status.st_uid, status.st_gid) == (5000, 6000)


def test_git_commits_but_its_hooks_and_configuration_stay(weir, isolation, user):
    on_host(weir, "git init -q")
    config = (weir.workspace / ".git/config").read_text()
    allowed = f"echo text > file && git add file && {COMMIT} -m Change && git checkout -qb other"
    assert successes(
        weir, allowed,
        "echo evil > .git/hooks/pre-commit", "mv .git/hooks .git/old", "echo >> .git/config",
        "git config core.fsmonitor evil", "rm .git/config", "mv .git old",
        "ln .git/config alias", "echo ../evil > .git/commondir", "rm .git/commondir",
        "umount .git/config; echo >> .git/config",
        "unshare -Urm sh -c 'umount -l /workspace; mv .git old'",
    ) == [allowed]
    assert on_host(weir, "git log --format=%s; git status --short") == "Change\n"
    assert (weir.workspace / ".git/config").read_text() == config
    assert not (weir.workspace / ".git/commondir").exists()


def test_git_is_not_led_elsewhere(weir, user):
    on_host(weir, f"""
        git init -q ../library; (cd ../library; {COMMIT} --allow-empty -m First)
        git init -q; git init -q neighbour; rm -r neighbour/.git/hooks
        git -c protocol.file.allow=always submodule -q add "$PWD/../library" vendor/library
        {COMMIT} -m First; git worktree add -q trees/second
        mkdir scripts tools; touch scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
        git config core.hooksPath tools/hooks; git config include.path ../shared.cfg
        git config extensions.worktreeConfig true
    """)
    before = on_host(weir, "git status --short")
    allowed = ["touch scripts/other && mv scripts/other tools && rm tools/other",
               f"cd vendor/library && {COMMIT} --allow-empty -m Second && git reset -q HEAD~"]
    assert successes(
        weir, *allowed,
        "mkdir -p neighbour/.git/hooks && touch neighbour/.git/hooks/pre-commit",
        "mkdir -p tools/hooks && touch tools/hooks/pre-commit", "mv tools old",
        "echo evil > scripts/check", "mv scripts old", "echo evil > shared.cfg",
        "echo evil > .git/config.worktree",
        "echo evil > vendor/library/.git", "mv vendor old", "mv .git/modules .git/old",
        "echo evil >> .git/modules/vendor/library/config",
        "touch .git/modules/vendor/library/hooks/pre-commit",
        "echo evil > trees/second/.git", "echo evil > .git/worktrees/second/commondir",
        "echo evil > .git/worktrees/second/config.worktree",
    ) == allowed
    assert on_host(weir, "git status --short") == before
    assert not (weir.workspace / "tools/hooks").exists()


def test_one_sandbox_ending_leaves_anothers_protection(weir):
    on_host(weir, "git init -q")
    first = weir.shell("echo ready; read go", background=True)
    first.expect("ready\n")
    second = weir.shell("echo ready; read go; ! echo evil > .git/commondir", background=True)
    second.expect("ready\n")
    first.wait("\n").ok()
    assert (weir.workspace / ".git/commondir").exists()
    second.wait("\n").ok()
    assert not (weir.workspace / ".git/commondir").exists()


@pytest.mark.parametrize("mode", ["", ":ro", ":copy"])
@pytest.mark.root_boots
def test_secrets_and_state_in_the_workspace_are_hidden(weir, isolation, user, mode):
    weir.write("keys/deep/token", "the-real-secret")
    weir.write("keys/deep/public", "the-real-note\n")
    weir.policy_file = weir.workspace / "settings/policy.yaml"
    weir.policy(credentials=[{"name": "api", "from": {"file": "../keys/deep/token"}, "env": "KEY",
                              "header": "Authorization: Bearer {}",
                              "scope": [{"host": "api.test"}]}])
    policy = weir.policy_file.read_text()
    run = weir.shell("""
        mv keys moved; umount keys/deep/token; ln keys/deep/token alias
        grep -rh the-real .; find state -type f
        echo >> settings/policy.yaml; mv settings old; true
    """, options=["--workspace", f".{mode}", "--state", weir.workspace / "state"]).ok()
    assert run.stdout == "the-real-note\n"
    assert weir.policy_file.read_text() == policy
    assert (weir.workspace / "keys/deep/token").read_text() == "the-real-secret"
    assert list(weir.workspace.glob("state/logs/*.jsonl"))


@pytest.mark.root_boots
def test_hide_takes_names_paths_and_folders(weir, isolation, user):
    for name in ".env", "app/.env", "app/keys/a.pem", "private/note", "app/main", "app/b.pem":
        weir.write(name, name + "\n")
    options = ["--hide", ".env", "--hide", "**/keys/*.pem", "--hide", "private/"]
    options += ["--hide", ".evn"]
    run = weir.shell("grep -rh . . | sort", options=options).ok()
    assert run.stdout.split() == ["app/b.pem", "app/main"]
    assert re.findall('--hide "(.*)" hides nothing', run.stderr) == [".evn"]


def test_a_file_that_the_host_replaces_is_protected_again(weir, user):
    on_host(weir, "git init -q; echo old > .env")
    run = weir.shell("""
        echo ready; read go
        until mountpoint -q .env && mountpoint -q .git/config; do sleep 0.01; done
        cat .env; git config user.name; ! echo >> .git/config
    """, options=["--hide", ".env", "--timeout", "20s"], background=True)
    run.expect("ready\n")
    on_host(weir, "git config user.name Host; rm .env; echo new > .env")
    assert run.wait("\n").ok().stdout == "ready\nHost\n"


def test_it_is_protected_again_in_a_private_folder_of_another_group(weir):
    secret = weir.write("keys/token", "old")
    os.chown(secret.parent, 0, 6000)
    secret.parent.chmod(0o700)
    run = weir.shell("""
        echo ready; read go
        until mountpoint -q keys/token; do sleep 0.01; done; cat keys/token
    """, options=["--hide", "token", "--timeout", "5s"], background=True)
    run.expect("ready\n")
    weir.write("next", "new").rename(secret)
    assert run.wait("\n").ok().stdout == "ready\n"


@pytest.mark.root_boots
def test_a_copy_is_private_and_a_read_only_workspace_is_read_only(weir, isolation, user):
    file = weir.write("folder/file", "old\n")
    script = "cat folder/file; echo new > folder/file && mv folder moved && cat moved/file"
    assert weir.shell(script, options=["--workspace", ".:copy"]).ok().stdout == "old\nnew\n"
    run = weir.shell(script, options=["--workspace", ".:ro"])
    assert run.stdout == "old\n" and "Read-only file system" in run.stderr
    assert file.read_text() == "old\n"


def test_a_copy_that_does_not_fit_is_refused(weir):
    weir.write("large", bytes(40 << 20))
    run = weir.run("true", options=["--workspace", ".:copy", "--memory", "48M"])
    assert run.status == 125 and "does not fit" in run.stderr


@pytest.mark.root_boots
def test_mounts_are_read_only_unless_asked(weir, isolation, user):
    data = weir.write(weir.folder / "data/file", "data\n").parent
    out = weir.write(weir.folder / "out/file", "").parent
    allowed = ["grep data /data/file", "echo result > /var/out/file", "grep data in/side/file"]
    options = ["--mount", f"{data}:/data", "--mount", f"{out}:/var/out:rw",
               "--mount", f"{data}:/workspace/in/side"]
    assert successes(weir, *allowed, "touch /data/new", options=options) == allowed
    assert (out / "file").read_text() == "result\n"
    assert list(weir.workspace.iterdir()) == []


@pytest.mark.parametrize("target, cause", [
    ("/proc", "needs its own /proc"), ("/dev/pts", "needs its own /dev"),
    ("/etc", "needs its own /etc/weir"), ("/workspace/new", "inside a read-only folder: make"),
])
def test_a_mount_that_cannot_work_is_explained(weir, isolation, target, cause):
    data = weir.write(weir.folder / "data/file", "").parent
    run = weir.run("true", options=["--workspace", ".:ro", "--mount", f"{data}:{target}:rw"])
    assert run.status == 125 and cause in run.stderr


def test_a_socket_in_the_workspace_does_not_lead_to_the_host(weir, isolation, user):
    with socket.socket(socket.AF_UNIX) as decoy:
        decoy.bind(str(weir.workspace / "host.sock"))
        os.chown(weir.workspace / "host.sock", weir.uid, weir.uid)
        decoy.listen()
        run = weir.python("""
            from socket import socket, AF_UNIX
            own = socket(AF_UNIX)
            own.bind("/tmp/own.sock")
            own.listen()
            paths = own.getsockname(), "host.sock"
            print([socket(AF_UNIX).connect_ex(path) == 0 for path in paths])
        """).ok()
        assert run.stdout == "[True, False]\n"
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


def test_a_killed_weir_leaves_no_placeholder(weir, user):
    on_host(weir, "git init -q")
    run = weir.shell("echo ready; sleep 100", background=True)
    run.expect("ready\n")
    assert (weir.workspace / ".git/commondir").exists()
    os.killpg(run.process.pid, 9)
    wait_until(lambda: not (weir.workspace / ".git/commondir").exists())
