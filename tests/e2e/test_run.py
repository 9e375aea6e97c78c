"""`weir run`: a command behaves in the sandbox as it would outside."""

import json
import os
import random
import signal
import subprocess

import pytest

from driver import wait_until

pytestmark = pytest.mark.plain

SECRET = "s3cret-0123456789"
HOG = "hog = [b'x' * (8 << 20) for _ in range(80)]"  # bounded, should the limit fail


def ending(run):
    (end,) = run.records("command.end")
    return end


@pytest.mark.parametrize("isolation, user", [
    ("namespace", "root"), ("namespace", "ordinary"), ("microvm", "root")])
def test_streams_and_status_are_relayed_and_recorded(weir, isolation, user):
    run = weir.shell("cat; echo oops >&2; exit 7", input="hello\n", options=["--quiet"])
    assert (run.status, run.stdout) == (7, "hello\n")
    assert "oops\n" in run.stderr
    (start,) = run.records("command.start")
    assert (start.argv[0], start.cwd) == ("sh", "/workspace")
    output = {record.stream: record.output for record in run.records("command.output")}
    assert output == {"stdout": "hello\n", "stderr": "oops\n"}
    assert (ending(run).exit_code, ending(run).cause) == (7, "exit")


def test_large_binary_input_returns_whole_and_its_ends_are_recorded(weir, isolation):
    data = b"first" + random.Random(1).randbytes(9 << 20) + b"last"
    run = weir.run("cat", input=data).ok()
    assert run.output == data
    omitted = [record.omitted for record in run.records("command.output") if "omitted" in record]
    assert len(omitted) == 1 and 0 <= omitted[0] - (len(data) - (8 << 20)) < 4


@pytest.mark.parametrize("command, options, status, message", [
    (["no-such-program"], [], 127, "no-such-program: command not found"),
    (["/etc/passwd"], [], 126, "Permission denied"),
    (["sh", "-c", "kill -ABRT $$"], [], 128 + signal.SIGABRT, ""),
    (["true"], ["--cwd", "absent"], 125, "/workspace/absent: No such file"),
])
def test_a_command_that_does_not_run_or_finish_has_the_usual_status(
        weir, command, options, status, message):
    run = weir.run(*command, options=options)
    assert run.status == status and message in run.stderr


def test_a_child_left_in_the_background_does_not_hold_the_run(weir, isolation):
    assert weir.shell("sleep 1000 & echo done").ok().stdout == "done\n"


def test_output_and_error_keep_their_order_in_one_pipe(weir):
    run = weir.shell("for i in $(seq 200); do echo $i; echo $i >&2; done",
                     stderr=subprocess.STDOUT, options=["--quiet"]).ok()
    assert run.stdout.split() == [str(i // 2) for i in range(2, 402)]


def test_a_reader_that_leaves_breaks_the_commands_pipe(weir, isolation):
    run = weir.run("yes", background=True)
    run.expect("y\n")
    run.process.stdout.close()
    assert run.process.wait(60) == 128 + signal.SIGPIPE


def test_a_reader_that_stalls_delays_neither_the_time_out_nor_weir(weir):
    run = weir.run("yes", options=["--timeout", "500ms"], background=True)
    assert run.process.wait(60) == 124


def test_a_slow_reader_gets_the_output_of_a_sandbox_that_has_ended(weir):
    run = weir.run("head", "-c", "250K", "/dev/zero", background=True)
    wait_until(lambda: weir.records("sandbox.end"))
    assert run.wait().ok().output == bytes(250 << 10)


def test_output_that_cannot_be_written_fails_the_run(weir):
    with open("/dev/full", "wb") as full:
        run = weir.run("echo", "lost", stdout=full)
    assert run.status == 125 and "standard output: No space left" in run.stderr


def test_a_file_as_input_is_left_where_the_command_stopped_reading(weir):
    with open(weir.write("lines", "one\ntwo\n"), "rb", buffering=0) as lines:
        assert weir.shell("read line; echo $line", stdin=lines).ok().stdout == "one\n"
        assert lines.read() == b"two\n"


def test_closed_and_null_streams_read_as_empty(weir):
    assert weir.run("wc", "-c", stdin=subprocess.DEVNULL).ok().stdout == "0\n"
    assert weir.run("wc", "-c", preexec_fn=lambda: os.close(0)).ok().stdout == "0\n"
    weir.shell("echo out; echo err >&2", preexec_fn=lambda: os.closerange(0, 3)).ok()
    weir("log", "verify").ok()


def test_the_callers_descriptors_stay_blocking_and_stay_outside(weir):
    reading, writing = os.pipe()
    run = weir.shell("ls /proc/$$/fd; readlink /proc/$$/fd/0; echo end; read line",
                     stdin=reading, pass_fds=[writing], background=True)
    *numbers, name = run.expect("end").split()
    assert numbers == ["0", "1", "2"] and name != os.readlink(f"/proc/self/fd/{reading}")
    assert os.get_blocking(reading)
    os.write(writing, b"\n")
    run.wait().ok()
    os.close(reading)
    os.close(writing)


def test_signals_are_forwarded(weir, isolation):
    names = ["USR1", "USR2", "HUP", "TERM"]
    traps = "".join(f"trap 'echo got {name}' {name};" for name in names)
    run = weir.shell(traps + "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done",
                     background=True)
    run.expect("ready")
    for name in names[:-1]:
        run.process.send_signal(signal.Signals["SIG" + name])
        run.expect("got " + name)
    run.process.terminate()
    assert run.wait().status == 9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM])
def test_a_signal_that_ends_the_command_leaves_a_sealed_log(weir, number):
    run = weir.shell("echo ready; exec sleep 1000", background=True,
                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    run.expect("ready")
    run.process.send_signal(number)
    assert run.wait().status == 128 + number
    assert (ending(run).signal, ending(run).cause) == (number, "signal")
    weir("log", "verify").ok()


def test_insisting_ends_a_command_that_ignores_signals(weir):
    run = weir.shell("trap '' HUP; echo ready; sleep 1000", background=True)
    run.expect("ready")
    wait_until(lambda: run.process.send_signal(signal.SIGHUP) or run.records("command.end"))
    assert ending(run).signal == signal.SIGKILL


def test_a_signal_during_the_boot_ends_the_run(weir):
    weir.isolation = "microvm"
    run = weir.run("sleep", "1000", background=True)
    wait_until(weir.logs)
    run.process.terminate()
    assert run.wait().status == 128 + signal.SIGTERM
    weir("log", "verify").ok()


def test_a_time_out_is_124(weir, isolation):
    run = weir.shell("trap '' TERM; sleep 1000", options=["--timeout", "300ms"])
    assert run.status == 124 and "timed out after 300 ms" in run.stderr
    assert ending(run).cause == "timeout"


def test_a_sandbox_that_ends_under_a_busy_command_fails_the_run(weir):
    weir.policy(limits={"lifetime": "3s"})
    with open("/dev/zero", "rb") as endless:
        run = weir.run("cat", stdin=endless, stdout=subprocess.DEVNULL)
    assert run.status == 125 and "lifetime" in run.stderr
    assert ending(run).cause == "abandoned"


def test_a_log_too_full_for_the_last_output_fails_the_run(weir):
    weir.policy(limits={"log": "1M", "output": "1200K"})
    run = weir.shell("head -c 1200K /dev/zero | tr '\\0' x")
    assert run.status == 125 and "log" in run.stderr.splitlines()[1]


def test_running_out_of_memory_is_named(weir, isolation):
    run = weir.python(HOG, options=["--memory", "256M"])
    assert run.status == 137 and "ran out of memory" in run.stderr
    assert ending(run).cause == "memory"


def test_the_environment_holds_only_what_was_asked_for(weir):
    weir.write("sub/file", "")
    run = weir.run("env", env={"PASSED": "a b", "PRIVATE": "x", "HTTPS_PROXY": "x"},
                   options=["--env", "PASSED", "--env", "LANG=C", "--env", "EMPTY="]).ok()
    variables = dict(line.split("=", 1) for line in run.stdout.splitlines())
    assert {"PASSED": "a b", "LANG": "C", "EMPTY": "", "HOME": "/root"}.items() <= variables.items()
    assert not [name for name in variables if name == "PRIVATE" or "proxy" in name.lower()]
    assert weir.run("pwd", options=["--cwd", "sub"]).ok().stdout == "/workspace/sub\n"


@pytest.mark.parametrize("options, message", [
    (["--timeout", "5"], "--timeout: "),
    (["--timeout", "0s"], "more than zero"),
    (["--timeout", "2h"], "limits: {timeout: 2h}"),
    (["--memory", "3G"], "limits: {memory: 3G}"),
    (["--memory", "512"], "such as 512M"),
    (["--isolation", "jail"], "jail"),
    (["--workspace", "/"], "home folder"),
    (["--workspace", "../home"], "home folder"),
    (["--workspace", "..:ro"], "home folder"),
    (["--workspace", "absent"], "No such file"),
    (["--mount", ".:relative"], "TARGET begins with /"),
    (["--mount", ".:/workspace/"], "already has something at /workspace"),
    (["--env", "UNSET"], "no such variable"),
    (["--env", "=x"], "needs a name"),
    (["--label", "team"], "KEY=VALUE"),
    (["--label", "a=1", "--label", "a=2"], "twice"),
    (["--summary", "absent/summary.json"], "No such file"),
    (["--frobnicate"], "unknown option"),
])
def test_a_wrong_option_starts_no_sandbox(weir, options, message):
    run = weir("run", "--policy", weir.policy_file, *options, "--", "true")
    assert run.status == 125 and message in run.stderr
    assert not weir.logs()


def test_a_wrong_policy_starts_no_sandbox(weir):
    weir.policy("version: 1\nalow: []\n")
    run = weir.run("true")
    assert run.status == 125 and "policy.yaml:2" in run.stderr
    assert not weir.logs()


@pytest.mark.parametrize("words", [
    ["--env", "SOURCE", "--", "true"],
    ["--env", "COPY", "--", "true"],
    ["--env", f"OTHER={SECRET}", "--", "true"],
    ["--env", SECRET, "--", "true"],
    ["--env", "KEY=mine", "--", "true"],
    ["--label", f"key={SECRET}", "--", "true"],
    ["--", "echo", f"Bearer {SECRET}"],
])
def test_a_secret_cannot_be_passed_in(weir, words):
    weir.policy(allow=[{"host": "api.test"}], credentials=[{
        "name": "api", "from": {"env": "SOURCE"}, "env": "KEY",
        "header": "Authorization: Bearer {}", "scope": [{"host": "api.test"}]}])
    env = {"SOURCE": SECRET, "COPY": f"Bearer {SECRET}"}
    run = weir("run", "--policy", weir.policy_file, *words, env=env)
    assert run.status == 125 and "credential api" in run.stderr and SECRET not in run.stderr
    assert not weir.logs()
    placeholder = weir.run("printenv", "KEY", env=env).ok().stdout.strip()
    assert placeholder and SECRET not in placeholder


@pytest.mark.parametrize("password, words", [
    ("short", ["--env", "LOGIN", "--", "true"]),
    ("short", ["--env", "PASSWORD=short", "--", "true"]),
    (SECRET, ["--", "echo", f"-p{SECRET}"]),
])
def test_a_parent_proxys_password_cannot_be_passed_in(weir, password, words):
    weir.policy(upstream={"proxy": "http://scripted.api.test:3128", "auth": {"env": "LOGIN"}})
    env = {"LOGIN": f"me:{password}"}
    run = weir("run", "--policy", weir.policy_file, *words, env=env)
    assert run.status == 125 and "proxy's password" in run.stderr and password not in run.stderr
    assert not weir.logs()
    assert weir.run("printenv", "WHO", options=["--env", "WHO=me"], env=env).ok().stdout == "me\n"


@pytest.mark.parametrize("stray", ["\u00a0", "\u200b", "\u0085"])
def test_a_secret_with_an_invisible_character_stops_the_run(weir, stray):
    weir.policy(credentials=[{"name": "api", "from": {"env": "SOURCE"}, "header": "X-Key: {}",
                              "scope": ["api.test"]}])
    run = weir.run("true", env={"SOURCE": SECRET + stray})
    assert run.status == 125 and "invisible" in run.stderr and SECRET not in run.stderr
    weir.run("true", env={"SOURCE": SECRET + "\u00e9"}).ok()


def test_the_summary_is_printed_unless_quiet_and_written_on_request(weir):
    assert weir.shell("printf unfinished >&2").ok().stderr.startswith("unfinished\nweir: ")
    run = weir.run("true", options=["--quiet", "--summary", "summary.json"]).ok()
    assert run.stderr == ""
    assert json.loads((weir.workspace / "summary.json").read_text())["sandbox"] == run.log.stem


def test_links_that_a_guest_plants_are_not_followed(weir):
    victim = weir.write(weir.folder / "outside/summary.json", "precious")
    weir.shell(f"ln -sf {victim} summary.json; ln -s {victim} capture",
               options=["--summary", "summary.json"]).ok()
    assert "sandbox" in json.loads((weir.workspace / "summary.json").read_text())
    weir.run("true", options=["--pcap", "capture"]).ok()
    assert (weir.workspace / "capture").lstat().st_mode == 0o100600

    weir.write("out/file", "")
    swapped = weir.shell(f"mv out old; ln -s {victim.parent} out",
                         options=["--summary", "out/summary.json"])
    for run in swapped, weir.run("true", options=["--mount", "out:/data"]):
        assert run.status == 125 and "symbolic link" in run.stderr
    assert victim.read_text() == "precious"


def test_the_guest_cannot_change_its_capture(weir, user):
    weir.write("out/other", "")
    weir.shell("echo forged > out/capture; rm out/capture; mv out old; rm out/other",
               options=["--pcap", "out/capture"]).ok()
    assert (weir.workspace / "out/capture").read_bytes().startswith(b"\xd4\xc3\xb2\xa1")


def test_a_capture_can_go_to_a_descriptor(weir):
    run = weir.run("true", options=["--pcap", "/dev/stdout"]).ok()
    assert run.output.startswith(b"\xd4\xc3\xb2\xa1")


def test_a_link_in_a_writable_mount_is_refused_in_either_order(weir):
    outside = weir.write(weir.folder / "outside/file", "").parent
    out = weir.write(weir.folder / "out/file", "").parent
    writable, planted = ["--mount", f"{out}:/out:rw"], ["--mount", f"{out}/link:/data"]
    weir.run("ln", "-s", outside, "/out/link", options=writable).ok()
    for options in (writable + planted, planted + writable,
                    writable + ["--workspace", out / "link"]):
        run = weir.run("true", options=options)
        assert run.status == 125 and "symbolic link" in run.stderr


def test_a_link_that_leads_to_the_policy_cannot_be_pointed_elsewhere(weir, isolation):
    weir.write("settings/other", "")
    (weir.workspace / "settings/current.yaml").symlink_to(weir.policy_file)
    real, weir.policy_file = weir.policy_file, "settings/current.yaml"
    weir.shell("""
        ln -sf other settings/current.yaml; rm settings/current.yaml; mv settings old
        rm settings/other
    """).ok()
    assert (weir.workspace / weir.policy_file).readlink() == real


def test_the_java_store_is_linked_into_each_runtime(weir, user):
    weir.shell("""
        for folder in /usr/lib/jvm/*/lib/security; do
            test ! -d $folder || cmp $folder/jssecacerts /etc/weir/cacerts || exit
        done
        test -s /etc/weir/cacerts
        """).ok()


def test_clients_find_the_sandboxs_authority_behind_the_public_roots(weir, isolation):
    run = weir.shell("""
        set -e
        tail -c $(wc -c < $NODE_EXTRA_CA_CERTS) $SSL_CERT_FILE | cmp - $NODE_EXTRA_CA_CERTS
        grep -c BEGIN $NODE_EXTRA_CA_CERTS $SSL_CERT_FILE -h
        """).ok()
    own, total = map(int, run.stdout.split())
    assert own == 1 and total > 100
