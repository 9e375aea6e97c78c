"""Made-up OSV records in the shape of npm's: one for each package, and nine in ten of malware."""

import hashlib
import json
import zipfile

COUNT = 250_000
PREFIX = "some-package-name-"


def record(number):
    name, noise = f"{PREFIX}{number}", hashlib.sha256(str(number).encode()).hexdigest()
    events = [{"introduced": "0"}]
    advisory = {
        "schema_version": "1.6.0", "id": f"MAL-2025-{number}", "modified": "2025-01-01T00:00:00Z",
        "summary": f"Malicious code in {name} (npm)",
        "details": f"Report {noise}. " + "A computer that has this installed is not safe. " * 10,
        "references": [{"type": "ADVISORY", "url": f"https://advisories.test/{noise}"}],
        "affected": [{"package": {"ecosystem": "npm", "name": name, "purl": f"pkg:npm/{name}"},
                      "ranges": [{"type": "SEMVER", "events": events}]}],
    }
    if number % 10 == 9:
        events += [{"fixed": "1.2.3"}, {"introduced": "2.0.0"}, {"fixed": "2.3.4"}]
        advisory |= {
            "id": f"GHSA-{noise[:4]}-{noise[4:8]}-{noise[8:12]}", "aliases": [f"CVE-2025-{number}"],
            "summary": f"{name} lets a remote caller run code through a crafted option",
            "severity": [{"type": "CVSS_V3",
                          "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}],
        }
    return f"{advisory['id']}.json", json.dumps(advisory)


def write(path):
    """A zip or a folder, by the name."""
    records = map(record, range(COUNT))
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in records:
                archive.writestr(name, text)
    else:
        path.mkdir()
        for name, text in records:
            (path / name).write_text(text)
