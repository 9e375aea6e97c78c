"""The API's description, and the packages in sdk/ as their users install them."""

import json
import os
import re
import shutil
import subprocess

import pytest

from lab import CHECKOUT, RANGES
from openapi import FILE, OPERATIONS

TOOLS = CHECKOUT / "build/tools"
USERS = CHECKOUT / "tests/e2e/sdk_users"
POLICY = json.dumps({
    "version": 1, "guard": {"allow_ranges": RANGES}, "allow": [{"host": "api.test"}],
    "credentials": [{"name": "key", "from": {"env": "KEY"}, "header": "Authorization: Bearer {}",
                     "scope": [{"host": "api.test"}]}]})


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_description_is_valid_openapi():
    verdict = output_of(TOOLS / "openapi/node_modules/.bin/validate-api", FILE)
    assert json.loads(verdict) == {"valid": True}


def test_the_description_has_exactly_the_routes_that_are_served():
    source = "".join(path.read_text() for path in CHECKOUT.glob("src/supervisor/api/**/*.c"))
    served = {(method, path): set(re.findall(r"\w+", query)) for method, path, query
              in re.findall(r'\{"([A-Z]+)",\s*"(/v1[^"?]*)([^"]*)"', source)}
    assert served == {(one.method, re.sub("{.*?}", "{}", one.template)): one.query
                      for one in OPERATIONS}


def python_user(folder):
    shutil.copytree(CHECKOUT / "sdk/python", folder / "source")
    output_of("/usr/bin/python3", "-m", "pip", "install", "--no-index", "--no-build-isolation",
              "--target", folder / "site", folder / "source")
    assert (folder / "site/weir_sandbox/py.typed").exists()
    return ["env", f"PYTHONPATH={folder}/site", "/usr/bin/python3", USERS / "tour.py"]


def typescript_user(folder):
    modules = TOOLS / "typescript/node_modules"
    shutil.copytree(CHECKOUT / "sdk/typescript", folder / "source",
                    ignore=shutil.ignore_patterns("node_modules", "dist"))
    (folder / "source/node_modules").symlink_to(modules)
    packed = output_of("npm", "pack", "--offline", cwd=folder / "source").split()[-1]
    output_of("npm", "install", "--offline", "--prefix", folder, folder / "source" / packed)
    shutil.copy(USERS / "tour.mts", folder)
    output_of(modules / ".bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--lib",
              "esnext", "--module", "nodenext", "--typeRoots", modules / "@types", "tour.mts",
              cwd=folder)
    return ["node", folder / "tour.mjs"]


@pytest.mark.parametrize("install", [python_user, typescript_user])
def test_a_package_does_all_that_the_api_does(service, weir, origin, install):
    command = install(weir.workspace)
    env = {"HOME": str(weir.home), "PATH": os.environ["PATH"]}
    assert output_of(*command, POLICY, env=env, cwd=weir.workspace) == "done\n"
    assert [(r.target, r.authorization) for r in origin.requests()] == \
        [("/hello", "Bearer the-real-secret")]
    assert len(weir.records("command.start", tool_call_id="call_1")) == 1
    assert len(weir.logs()) == 3
    weir("log", "verify").ok()
