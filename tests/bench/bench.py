"""The benchmarks, which scripts/bench runs in the lab. Every figure compares within one run."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import growth as growth_jobs
import loads
import made_up_log
import osv
import proxies
import queries
import serving
from neighbour import neighbour
from proxies import CHECKOUT, CLIENT_CPU, LAB, PROXY_CPU, sh
from serving import timed


def spread(values, digits=2):
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def row(name, cells):
    print(f"{name:14}" + "".join(f"{cell:>20}" for cell in cells))


def cipher_limit():
    """Megabytes a second: each byte is decrypted once and encrypted once."""
    report = sh(f"taskset -c {PROXY_CPU} openssl speed -mr -seconds 1 -bytes 16384 "
                "-evp aes-128-gcm 2>/dev/null")
    return float(re.search(r"^\+F:.*:([\d.]+)$", report, re.M)[1]) / 2e6


def throughput(options):
    """Work per second of the proxy's CPU, and its ratio to HAProxy's in the same run."""
    proxies.prepare_peers()
    names = ["haproxy", *(name for name in options.proxy or proxies.PROXIES if name != "haproxy")]
    runs, limits = [], []
    for _ in range(options.runs):
        runs.append({})
        limits.append(cipher_limit())
        for name in names:
            with proxies.PROXIES[name]() as shell:
                runs[-1][name] = [loads.work_per_cpu_second(load, shell, options.seconds)
                                  for load in loads.LOADS.values()]

    def cells(name, show):
        return [show(index) if all(run[name][index] for run in runs) else "none"
                for index in range(len(loads.LOADS))]

    row("rate", [*list(loads.LOADS)[:-1], "download (MB)"])
    for name in names:
        row(name, cells(name, lambda i: f"{median(run[name][i] for run in runs):.0f}"))
    row("ratio", loads.LOADS)
    for name in names[1:]:
        row(name, cells(name, lambda i: spread([run[name][i] / run["haproxy"][i] for run in runs])))
    for name in names:
        shares = [run[name][-1] / limit for run, limit in zip(runs, limits)]
        print(f"{name}: the download reaches {spread(shares)} of what AES-GCM allows")


def start(options):
    """The time to run `true`, beside bubblewrap's."""
    weir = shlex.join(map(str, [*proxies.weir_command(LAB / "start"), "true"]))
    pairs = []
    for _ in range(options.runs):
        subprocess.run(["hyperfine", "--shell=none", "--warmup=3", "--runs=30", "--style=none",
                        "--prepare=sleep 0.05", "--export-json", LAB / "start.json",
                        serving.BUBBLEWRAP, weir], check=True, stderr=subprocess.DEVNULL)
        results = json.loads((LAB / "start.json").read_text())["results"]
        pairs.append([result["median"] * 1000 for result in results])
    print(f"bubblewrap {median(b for b, _ in pairs):.1f} ms, weir {median(w for _, w in pairs):.1f}"
          f" ms, ratio {spread([w / b for b, w in pairs])}")


def rested(action, *arguments, **members):
    """Times it once the kernel has cleared up after what came before."""
    time.sleep(0.1)
    return timed(action, *arguments, **members)


def compare(name, pairs, limit):
    """Each pair is weir's time and the time that it is compared with, in milliseconds."""
    ours, theirs = map(median, zip(*pairs))
    print(f"{name}: {ours:.1f} ms to {theirs:.1f} ms, ratio {spread([a / b for a, b in pairs])}"
          + (f"; the goal is at most {limit}" if limit else ""))


def time_calls(api):
    """Medians of 15 turns: bubblewrap's start, a create, its first exec, and a later one."""
    turns = []
    for _ in range(15):
        peer, _ = rested(serving.bubblewrap)
        create, sandbox = rested(api.create, isolation="namespace")
        turns.append([peer, create, *(rested(api.run_true, sandbox)[0] for _ in range(2))])
        api.remove(sandbox)
    return [median(times) for times in zip(*turns)]


def time_burst(api):
    """Medians of 15 creates, and of 15 starts of bubblewrap, with no rest between them."""
    _, starts = rested(lambda: [timed(serving.bubblewrap)[0] for _ in range(15)])
    _, creates = rested(lambda: [timed(api.create, isolation="namespace") for _ in range(15)])
    for _, sandbox in creates:
        api.remove(sandbox)
    return median(took for took, _ in creates), median(starts)


def calls(options):
    """Through the API: a namespace sandbox's create, and an exec of `true`, beside bubblewrap."""
    with serving.service(LAB / "calls") as api:
        runs, bursts = zip(*((time_calls(api), time_burst(api)) for _ in range(options.runs)))
    for place, name, limit in (1, "create", 4), (2, "first exec", 1), (3, "later exec", 1):
        compare(name, [(run[place], run[0]) for run in runs], limit)
    compare("creates back to back", bursts, None)


def crowd(options):
    """Many idle namespace sandboxes: the memory of each, and the last create beside the first."""
    def nth_create():
        """Nine times over, each as a multiple of bubblewrap's start just before it."""
        pairs = []
        for _ in range(9):
            peer, _ = rested(serving.bubblewrap)
            took, sandbox = rested(api.create, isolation="namespace")
            pairs.append((took, peer))
            api.remove(sandbox)
        return pairs

    count = options.sandboxes
    with serving.service(LAB / "crowd") as api:
        first = nth_create()
        available = serving.number_in(Path("/proc/meminfo"), "MemAvailable")
        for _ in range(count - 1):
            api.run_true(api.create(isolation="namespace"))
        time.sleep(6)  # until every log is sealed
        last = nth_create()
        api.run_true(api.create(isolation="namespace"))
        time.sleep(6)
        wakings = api.wakings()
        time.sleep(10)
        wakings = api.wakings() - wakings
        sums = api.megabytes()
        available -= serving.number_in(Path("/proc/meminfo"), "MemAvailable")
    compare("create 1, to bubblewrap", first, None)
    compare(f"create {count}, to bubblewrap", last, None)
    compare(f"create {count}, to create 1", [(b[0], a[0]) for a, b in zip(first, last)], 2)
    parts = ", ".join(f"{name} {size / count:.2f}" for name, size in sums.items())
    print(f"PSS of each: {sum(sums.values()) / count:.2f} MB ({parts}); the goal is at most 6")
    print(f"with its files and the kernel's share: {available * 1024 / 1e6 / count:.1f} MB")
    print(f"all of them together woke {wakings} times in 10 s")


def restore(options):
    """A microVM's restore beside its cold boot, each until the create is answered."""
    with serving.service(LAB / "restore") as api:
        settings = {"isolation": "microvm", "image": serving.make_image(api.folder / "image")}
        parent = api.create(**settings)  # which also packs the image
        snapshot = api.make(f"sandboxes/{parent}/snapshots")
        api.remove(parent)

        def start_time(**members):
            took, sandbox = rested(api.create, **members)
            api.run_true(sandbox)
            api.remove(sandbox)
            return took

        compare("restore", [(start_time(snapshot=snapshot), start_time(**settings))
                            for _ in range(options.runs)], 0.2)


def service(options):
    """What sandboxes cost through `weir serve`."""
    for part in options.part or SERVICE_PARTS:
        print(SERVICE_PARTS[part].__doc__)
        SERVICE_PARTS[part](options)


SERVICE_PARTS = {part.__name__: part for part in (calls, crowd, restore)}


def serve_lock_file():
    """Puts the fetched tarballs on the lab's origin, and returns a lock file that names them."""
    lock = json.loads((CHECKOUT / "build/npm/package-lock.json").read_text())
    for place, package in lock["packages"].items():
        if place:
            name = package.get("name", place.rpartition("node_modules/")[2])
            path = f"bench/npm/{name}/-/{name.rpartition('/')[2]}-{package['version']}.tgz"
            fetched = f"{name.lstrip('@').replace('/', '-')}-{package['version']}.tgz"
            (LAB / "www" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / "build/npm/tarballs" / fetched, LAB / "www" / path)
            package["resolved"] = f"https://registry.test/{path}"
    return lock


def install(options):
    """`npm ci` with an empty cache, in a namespace sandbox and without weir."""
    lock = serve_lock_file()
    registry = "https://registry.test/bench/npm"
    sandbox = proxies.weir_command(LAB / "install", registries=[{"kind": "npm", "url": registry}])
    project = LAB / "install/workspace"
    command = ["npm", "ci", "--cache=cache", "--ignore-scripts", "--no-audit", "--no-fund",
               "--no-update-notifier", "--loglevel=error", f"--registry={registry}"]
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(LAB / "tmp"),
                   "SSL_CERT_FILE": str(LAB / "ca.pem"), "npm_config_cafile": str(LAB / "ca.pem")}

    def seconds(prefix):
        shutil.rmtree(project)
        project.mkdir()
        shutil.copy(CHECKOUT / "build/npm/package.json", project)
        (project / "package-lock.json").write_text(json.dumps(lock))
        began = time.monotonic()
        subprocess.run([*prefix, *command], check=True, cwd=project, env=environment,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return time.monotonic() - began

    pairs = [(seconds([]), seconds(sandbox)) for _ in range(options.runs + 1)][1:]
    print(f"{len(lock['packages']) - 1} packages: direct {median(d for d, _ in pairs):.2f} s, weir "
          f"{median(w for _, w in pairs):.2f} s, ratio {spread([w / d for d, w in pairs])}")


def sidecar_megabytes(shell):
    children = Path(f"/proc/{shell.process.pid}/task/{shell.process.pid}/children").read_text()
    sidecar = next(folder for folder in (Path("/proc", pid) for pid in children.split())
                   if (folder / "comm").read_text() == "weir-sidecar\n")
    return int(re.search(r"^Pss: +(\d+)", (sidecar / "smaps_rollup").read_text(), re.M)[1]) / 1000


def memory(_options):
    """The sidecar's PSS: idle, at its peak under a slow reader of 10 GB, and idle again."""
    sh(f"truncate --size=10G {LAB}/www/bench/ten")
    with proxies.weir() as shell:
        print(f"idle {sidecar_megabytes(shell):.1f} MB")
        for version in "--http1.1", "--http2":
            done = LAB / f"weir/workspace/done{version}"
            shell.run(f"(curl {version} --silent --fail --limit-rate 300M --output /dev/null "
                      f"--write-out '%{{size_download}}' {loads.URL}/ten >size; "
                      f"mv size {done.name})&")
            peak = 0
            while not done.exists():
                peak = max(peak, sidecar_megabytes(shell))
                time.sleep(0.05)
            assert int(done.read_text()) == 10 << 30
            print(f"slow reader ({version}) {peak:.1f} MB")
        time.sleep(2)
        print(f"idle again {sidecar_megabytes(shell):.1f} MB")


def hosts(options):
    """The HTTP/1.1 rate under a policy of 100,000 hosts, beside that under one."""
    many = [{"host": f"{'*.' * (n % 2)}host{n}.zone{n % 997}.test"} for n in range(99999)]

    def rate(others):
        with proxies.weir(allow=[*others, {"host": "api.test"}]) as shell:
            return loads.work_per_cpu_second(loads.http1, shell, options.seconds)

    print(f"ratio {spread([rate(many) / rate([]) for _ in range(options.runs)])}")


def judge_packages(folder, packages):
    """Returns the figures that `advisories` names. The origin has none of the packages."""
    registry = "https://registry.test/bench/npm"
    command = proxies.weir_command(folder, registries=[{"kind": "npm", "url": registry}],
                                   packages=packages)

    def fetch(prefix, count, status):
        names = [f"{prefix}{number}" for number in range(0, osv.COUNT, osv.COUNT // count)]
        urls = " ".join(f"-o /dev/null {registry}/{name}/-/{name}-1.0.0.tgz" for name in names)
        assert shell.run(f"curl -s -w '%{{http_code}} ' {urls}").split() == [status] * count

    began = time.monotonic()
    shell = proxies.Shell(*command, stderr=subprocess.DEVNULL)
    figures = [(time.monotonic() - began) * 1000]
    fetch(osv.PREFIX, 1, "403")
    figures.append(time.monotonic() - began)
    for prefix, status in ("harmless-", "404"), (osv.PREFIX, "403"):
        fetch(prefix, 1000, status)
        figures.append(sidecar_megabytes(shell))
    shell.close()
    return figures


def advisories(options):
    """What 250,000 OSV records add to a sandbox whose policy denies the same packages by a glob."""
    folder = LAB / "advisories"
    folder.mkdir()
    row("added", ["start (ms)", "first verdict (s)", "1,000 allowed (MB)", "1,000 refused (MB)"])
    for form, source in ("zip", "all.zip"), ("folder", "osv"):
        osv.write(folder / source)
        added = {"first": [], "later": []}
        for _ in range(options.runs):
            shutil.rmtree(folder / "state/advisories", ignore_errors=True)
            for runs in added.values():
                without = judge_packages(folder, {"deny": [f"pkg:npm/{osv.PREFIX}*"]})
                with_them = judge_packages(folder, {"advisories": [source]})
                runs.append([a - b for a, b in zip(with_them, without)])
        for turn, runs in added.items():
            row(f"{form}, {turn}", map(spread, zip(*runs), [0, 2, 1, 1]))
    [index] = (folder / "state/advisories").iterdir()
    print(f"the whole index is {index.stat().st_size / 1e6:.1f} MB")
    shutil.rmtree(folder)


def replay(options):
    """`policy replay` over a million records, each a request for a URL and a host of its own."""
    folder = LAB / "replay"
    made_up_log.write(folder, 1_000_000)
    row("changed", ["CPU (s)", "elapsed (s)", "peak memory (MB)"])
    for name, host, changed in ("none", "*.api.test", 0), ("all", "api.test", 1_000_000):
        runs = [made_up_log.replay(proxies.WEIR, folder, host)
                for _ in range(options.runs)]
        assert all(report["changed"] == changed for report, _ in runs)
        row(name, map(spread, zip(*(figures for _, figures in runs))))
    shutil.rmtree(folder)


def query(_options):
    """`weir log` over a million records, and over 2,000 folders."""
    queries.report(proxies.WEIR)


def growth(options):
    """Each job at its usual size and at ten times it."""
    growth_jobs.report(options.job)


SECTIONS = {section.__name__: section for section in
            (throughput, start, service, install, memory, hosts, advisories, replay, query,
             growth, neighbour)}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3, help="of each load")
    parser.add_argument("--proxy", action="append", choices=proxies.PROXIES,
                        help="beside HAProxy (default: all)")
    parser.add_argument("--part", action="append", choices=SERVICE_PARTS,
                        help="of the service section (default: all)")
    parser.add_argument("--job", action="append", metavar="WORD",
                        help="of the growth section: those whose names hold it (default: all)")
    parser.add_argument("--sandboxes", type=int, default=500, help="in the crowd")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    loads.prepare_origin()
    for server in sh("pgrep -x nginx").split():
        os.sched_setaffinity(int(server), {int(CLIENT_CPU)})
    for name in options.sections or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}")
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
