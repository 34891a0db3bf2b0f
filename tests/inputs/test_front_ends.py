"""The same uploads give the same results, and the same refusals, over HTTP and on the command line."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from app.cli import main
from genofill_core.errors import InputError
from jobs_store import audit, panel_access
from tests.inputs import file_sets, formats
from tests.inputs.lab import Result
from tests.inputs.test_alleles import joined_text
from tests.inputs.test_checks import lifted
from tests.inputs.test_formats import NAMES, SAVED
from tests.inputs.test_ploidy import doubled, sheet
from tests.inputs.test_refusals import BAD
from tests.simulate import vcf_text


def saved(folder, data):
    (folder / "upload").write_bytes(data if isinstance(data, bytes) else data.encode())
    return [folder / "upload"]


def turned(lab):
    return formats.flipped(formats.swapped(lab.truth["1"].array(2), slice(0, None, 3)), slice(0, None, 2))


def few(lab):
    return lab.truth["2"].array(2).take(samples=slice(2)).with_gaps(0.05)


def sexed(lab, folder):
    x = doubled(lab.truth["X"].array(4))
    return [
        *formats.vcf(folder, replace(x, chromosome="23")),
        sheet(folder, x.samples, np.where(lab.is_male, "M", "F")),
    ]


GOOD = {
    "mixed strands in PLINK 1": lambda lab, folder: formats.plink1(folder, turned(lab)),
    "PLINK 2": lambda lab, folder: formats.plink2(folder, turned(lab)),
    "X with a sample sheet": sexed,
    "a zip of chromosomes": lambda lab, folder: formats.mac_zip(
        folder, lab.truth["2"].array(), lab.truth["MT"].array(2)
    ),
    "BCF with odd names": lambda lab, folder: formats.bcf(
        folder, replace(turned(lab).take(samples=slice(8)), samples=NAMES)
    ),
    "duplicates, BOM and CRLF": lambda lab, folder: saved(
        folder, SAVED["gzipped BOM and CRLF"](vcf_text(few(lab), few(lab)).encode())
    ),
    "a flag in FORMAT": lambda lab, folder: saved(folder, SAVED["more fields"](vcf_text(few(lab)).encode())),
    "joined sites": lambda lab, folder: saved(folder, joined_text(lab.truth["3"].take(slice(60)))),
    "panel members": lambda lab, folder: formats.gzipped(folder, lab.reference["1"].take(samples=slice(3)).unphased()),
    "PLINK text": lambda lab, folder: file_sets.ped(folder, few(lab)),
    "BGEN": lambda lab, folder: file_sets.bgen(folder, few(lab), has_names=False),
    "23andMe": lambda lab, folder: formats.twenty_three_and_me(folder, few(lab)),
    "AncestryDNA": lambda lab, folder: formats.ancestry(folder, few(lab))[:1],
    "HapMap": lambda lab, folder: formats.hapmap(folder, few(lab)),
    "a table": lambda lab, folder: formats.table(folder, turned(lab).with_gaps(0.1)),
}
REFUSED = {
    **{
        name: lambda lab, folder, name=name: saved(folder, BAD[name][0])
        for name in ("triploid", "no GT", "a malformed FORMAT")
    },
    "truncated": lambda lab, folder: saved(folder, formats.bgzipped(folder, few(lab))[0].read_bytes()[:-28]),
    "another build": lambda lab, folder: formats.vcf(folder, lifted(lab.truth["1"])),
    "an ambiguous table": lambda lab, folder: formats.table(folder, lab.truth["2"]),
}
FILES = ("imputed.vcf.gz", "excluded.tsv", "quality.json")


@pytest.fixture(scope="module")
def over_http(lab, server):
    installed = shutil.copytree(lab.panels_dir / "people", server.store.files.panels / "people")
    with server.store.write() as db:
        panel_access.share(server.store, db, audit.SERVER, "people", None)

    def impute(paths, out):
        job = server.job(server.submit(*paths, user="inputs", panel="people", output_format="vcf"), wait=120)
        if job["state"] != "succeeded":
            raise InputError(job["error"])
        for name in FILES:
            (out / name).write_bytes(server.download(job["id"], name))

    yield impute
    shutil.rmtree(installed)


def arguments(lab, paths, out):
    return [
        "impute",
        *map(str, paths),
        "--panel=people",
        "--output-format=vcf",
        f"--out={out}",
        f"--data-dir={lab.folder}",
    ]


@pytest.fixture(scope="module")
def on_the_command_line(lab):
    def impute(paths, out):
        outcome = CliRunner().invoke(main, arguments(lab, paths, out), catch_exceptions=False)
        if outcome.exit_code:
            raise InputError(outcome.stderr)

    return impute


@pytest.mark.parametrize("write", GOOD.values(), ids=GOOD)
def test_results(lab, tmp_path, over_http, on_the_command_line, write):
    paths = write(lab, tmp_path)
    expected = lab.run(*paths, output_format="vcf")
    for impute in (over_http, on_the_command_line):
        result = Result(lab.new_folder())
        impute(paths, result.folder)
        assert (result.samples, result.records) == (expected.samples, expected.records)
        assert (result.listed, list(result.findings)) == (expected.listed, list(expected.findings))


@pytest.mark.parametrize("write", REFUSED.values(), ids=REFUSED)
def test_refusals(lab, tmp_path, over_http, on_the_command_line, write):
    paths = write(lab, tmp_path)
    with pytest.raises(InputError) as expected:
        lab.run(*paths)
    for impute in (over_http, on_the_command_line):
        with pytest.raises(InputError) as refusal:
            impute(paths, lab.new_folder())
        assert str(expected.value).split(". ")[0] in " ".join(str(refusal.value).split())


def test_the_real_command_explains_what_htslib_turns_down(lab, tmp_path):
    command = [
        sys.executable,
        "-m",
        "app.cli",
        *arguments(lab, saved(tmp_path, BAD["surplus fields"][0]), tmp_path / "out"),
    ]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 1
    assert "upload, line 7: sample 'S2' has 2 fields" in outcome.stderr
    assert "Traceback" not in outcome.stderr and "[E::" not in outcome.stderr
