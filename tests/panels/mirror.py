"""A server on loopback that has small files under the public panels' names, and can stall, cut and answer 404."""

import hashlib
import re
import threading
import zipfile
from collections import defaultdict
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from genofill.catalogue import entries
from genofill.catalogue.entries import file_name, find_entry
from tests.inputs.formats import bgzipped, write_rows
from tests.simulate import simulate

ENTRY, CHROMOSOMES = "1000g-grch38", ["21", "22", "X"]
N_SAMPLES, N_TRIOS = 60, 12


def population(chromosome):
    """On X every second sample is a male, whom the file writes as a homozygote."""
    one = simulate(N_SAMPLES, 120, seed=CHROMOSOMES.index(chromosome), chromosome=f"chr{chromosome}", start=10_000_000)
    if chromosome != "X":
        return one
    first = one.calls & 3
    return replace(one, calls=np.where(np.arange(N_SAMPLES) % 2 == 0, first | first << 2, one.calls))


def write_maps(path, folders=("",)):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("README.txt", "Maps in PLINK's columns.")
        for folder in folders:
            prefix = "chr" * folder.startswith("chr")
            parts = {name: (name, 9e6, 11e6) for name in [*CHROMOSOMES, "2"]} | {"X_par1": ("X", 1e5, 2e6)}
            for part, (name, first, last) in parts.items():
                text = f"{prefix}{name} . 0 {first:.0f}\n{prefix}{name} . 6 {last:.0f}\n"
                archive.writestr(f"{folder}plink.chr{prefix}{part}.GRCh38.map", text)


def write_files(folder):
    """The first samples are in trios, which their parents' names link, but not their families'."""
    entry, names = find_entry(folder / "panels", ENTRY), population("21").samples
    for chromosome in CHROMOSOMES:
        bgzipped(folder, population(chromosome))[0].rename(folder / file_name(entry.reference_of(chromosome)))
    (folder / "upload.vcf").unlink()
    rows = [["FamilyID", "SampleID", "FatherID", "MotherID", "Sex", "Population", "Superpopulation"]]
    for index, name in enumerate(names):
        parents = names[index - 2 : index] if index < 3 * N_TRIOS and index % 3 == 2 else ["0", "0"]
        rows.append([name, name, *parents, "12"[index % 2], "GBR", "EUR"])
    write_rows(folder / file_name(entry.samples), rows, " ")
    write_maps(folder / file_name(entry.maps), ("no_chr_in_chrom_field/", "chr_in_chrom_field/"))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, name = self.server.mirror, self.path.rpartition("/")[2]
        mirror.requests.append((name, self.headers["Range"]))
        fault = mirror.faults[name].pop(0) if mirror.faults[name] else None
        if isinstance(fault, int) or not (mirror.folder / name).is_file():
            return self.send_error(fault or 404)
        data = (mirror.folder / name).read_bytes()
        tag, asked = f'"{hashlib.sha256(data).hexdigest()}"', re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(asked[1]) if asked and self.headers["If-Range"] == tag and fault != "no ranges" else 0
        self.send_response(416 if start == len(data) else 206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(data) - start))
        if start:
            span = "*" if start == len(data) else f"{start}-{len(data) - 1}"
            self.send_header("Content-Range", f"bytes {span}/{len(data)}")
        self.end_headers()
        self.wfile.write(data[start : start + len(data) // 4 if fault in ("cut", "stall") else None])
        if fault == "stall":
            mirror.closing.wait(10)

    def log_message(self, *_):
        pass


class Mirror:
    """`faults` lists, for a file's name, what its next requests meet: a status, "cut", "stall" or "no ranges"."""

    def __init__(self, folder):
        self.folder, self.requests, self.faults, self.closing = folder, [], defaultdict(list), threading.Event()
        folder.mkdir(parents=True, exist_ok=True)
        write_files(folder)

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mirror = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add_entry(self, data_dir):
        """Replace the real entry by one with the same paths on this server, and three small chromosomes."""
        text = (Path(entries.__file__).with_name("public") / f"{ENTRY}.toml").read_text()
        text = re.sub(r"https://[^/]+", self.url, text).partition("[chromosomes]")[0]
        text = re.sub(r"(million_sites|download_gb) = \d+", r"\1 = 0.001", text).replace("= 3202", f"= {N_SAMPLES}")
        path = data_dir / "catalogue" / f"{ENTRY}.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}[chromosomes]\n21 = 2\n22 = 1\nX = 1\n")
        return path
