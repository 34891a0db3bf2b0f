"""Installing a public panel, against a server on loopback. Nothing here contacts the real hosts."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import genofill
from app.cli import main
from genofill.catalogue import download as downloading
from genofill.catalogue.companions import maps_in, read_families
from genofill.catalogue.download import download
from genofill.catalogue.entries import file_name, find_entry, list_entries
from genofill.catalogue.plan import plan_of
from genofill.catalogue.spec import InstallOptions
from genofill.report.methods import describe_methods
from genofill.training.build import split_samples
from genofill_core.errors import InputError
from genofill_core.progress import ignore
from models_store.files import sha256_of
from models_store.panels import open_panel
from tests.panels.helpers import build_panel
from tests.panels.mirror import ENTRY, N_SAMPLES, N_TRIOS, Mirror, population, write_maps
from tests.simulate import simulate, write_vcf

CHR21, CHR22 = (f"1kGP_high_coverage_Illumina.chr{n}.filtered.SNV_INDEL_SV_phased_panel.vcf.gz" for n in (21, 22))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(downloading, "PAUSES", (0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def mirror(tmp_path):
    with Mirror(tmp_path / "mirror") as server:
        server.add_entry(tmp_path / "data")
        yield server


def panels(tmp_path, *words):
    return CliRunner().invoke(main, ["panels", *words, "--data-dir", str(tmp_path / "data")], catch_exceptions=False)


def install(tmp_path, *words):
    return panels(tmp_path, "install", ENTRY, "--missing-rate", "0-1", *words)


def test_an_installation_survives_faults_and_ends_in_a_shared_and_credited_panel(tmp_path, mirror):
    panels_dir = tmp_path / "data" / "panels"
    mirror.faults[CHR22] = ["cut", 503]
    mirror.faults[CHR21] = ["cut", 404]
    stopped = install(tmp_path)
    assert stopped.exit_code == 1
    assert stopped.output.index("It downloads about 1.0 MB in 5 files") < stopped.output.index("Downloading")
    assert f"{CHR21} answered 404" in stopped.output
    assert list(open_panel(panels_dir, ENTRY).chromosomes) == ["chr22"]
    assert "Everyone may use" in panels(tmp_path, "share", ENTRY).output
    assert not list(panels_dir.rglob(CHR22))

    panels(tmp_path, "share", ENTRY, "--with", "admins")
    mirror.requests.clear()
    assert "Installed panel" in install(tmp_path).output
    assert [bool(asked) for _, asked in mirror.requests] == [True, False]  # the rest of 21, and X
    assert "Only admins" in panels(tmp_path, "share", ENTRY).output
    assert not list((panels_dir / ".downloads").iterdir())

    panel = open_panel(panels_dir, ENTRY)
    assert (list(panel.chromosomes), panel.manifest.build) == (["chr21", "chr22", "chrX"], "GRCh38")
    assert panel.manifest.origin.files == {path.name: sha256_of(path) for path in mirror.folder.iterdir()}
    assert np.diff(panel.reference("chr21").variants["cm"]).sum() == pytest.approx(0.36, abs=0.02)
    assert panel.reference("chrX").haplotypes.ploidy.tolist() == [1, 2] * (N_SAMPLES // 2)
    split = panel.sample_split
    sides = np.isin(range(N_SAMPLES), split.scoring) + 2 * np.isin(range(N_SAMPLES), split.tuning)
    assert {len(set(trio)) for trio in sides[: 3 * N_TRIOS].reshape(-1, 3)} == {1}
    assert sides[: 3 * N_TRIOS].any()

    upload = write_vcf(tmp_path / "upload.vcf", population("21").array())
    result = genofill.impute(upload, panel=ENTRY, data_dir=tmp_path / "data", out=tmp_path / "out")
    assert "data are from the 1000 Genomes Project and the New York" in describe_methods(result.quality).paragraph

    mirror.requests.clear()
    assert ("installed already" in install(tmp_path).output, mirror.requests) == (True, [])


def test_files_that_are_there_already_are_used_and_kept(tmp_path, mirror):
    (mirror.folder / CHR22).unlink()
    assert f"There is no file {mirror.folder / CHR22}" in install(tmp_path, "--from", str(mirror.folder)).output
    before = sorted(mirror.folder.iterdir())
    done = install(tmp_path, "--from", str(mirror.folder), "--chromosomes", "chr21", "--panel", "mine", "--json")
    assert json.loads(done.stdout)["n_trained"] > 0
    assert list(open_panel(tmp_path / "data" / "panels", "mine").chromosomes) == ["chr21"]
    assert (mirror.requests, sorted(mirror.folder.iterdir())) == ([], before)


def test_an_unsound_download_is_refused_and_fetched_again_next_time(tmp_path, mirror):
    whole = (mirror.folder / CHR22).read_bytes()
    (mirror.folder / CHR22).write_bytes(whole[:-28])
    assert "truncated" in install(tmp_path, "--chromosomes", "22").output
    (mirror.folder / CHR22).write_bytes(whole)
    entry = mirror.add_entry(tmp_path / "data")
    entry.write_text(f'{entry.read_text()}[sha256]\n"{CHR22}" = "{"0" * 64}"\n')
    assert f"has the SHA-256 {sha256_of(mirror.folder / CHR22)}" in install(tmp_path, "--chromosomes", "22").output
    assert not list((tmp_path / "data").rglob(CHR22))


def test_a_panel_from_elsewhere_is_never_added_to(tmp_path, mirror):
    own = build_panel(tmp_path / "own", simulate(20, 20))
    shutil.copytree(own.path, tmp_path / "data" / "panels" / ENTRY)
    assert "was not installed from the entry" in install(tmp_path).output
    assert ("Only admins" in panels(tmp_path, "share", ENTRY).output, mirror.requests) == (True, [])


@pytest.mark.parametrize(
    ("faults", "resumed"),
    [
        (["cut", "cut", "cut"], [False, True, True, True]),
        (["stall", 500], [False, True, True]),
        (["cut", "no ranges"], [False, True]),
    ],
)
def test_a_download_goes_on_from_where_it_broke_off(tmp_path, mirror, monkeypatch, faults, resumed):
    monkeypatch.setattr(downloading, "STALL_SECONDS", 1 if "stall" in faults else 60)
    mirror.faults[CHR21] = list(faults)
    download(f"{mirror.url}/{CHR21}", tmp_path / "got" / "file", ignore)
    assert [path.read_bytes() for path in (tmp_path / "got").iterdir()] == [(mirror.folder / CHR21).read_bytes()]
    assert [bool(asked) for _, asked in mirror.requests] == resumed


def test_a_download_gives_up_and_never_joins_the_parts_of_two_versions(tmp_path, mirror):
    mirror.faults[CHR21] = ["cut", 503, 503]
    with pytest.raises(InputError, match=r"could not be downloaded \(the server answered 503\).* goes on from here"):
        download(f"{mirror.url}/{CHR21}", tmp_path / "file", ignore)
    assert not (tmp_path / "file").exists()
    shutil.copy(mirror.folder / CHR22, mirror.folder / CHR21)
    download(f"{mirror.url}/{CHR21}", tmp_path / "file", ignore)
    assert (tmp_path / "file").read_bytes() == (mirror.folder / CHR22).read_bytes()


@pytest.mark.parametrize("folders", [("",), ("no_chr_in_chrom_field/", "chr_in_chrom_field/")])
def test_the_zip_of_maps_in_both_its_layouts(tmp_path, folders):
    write_maps(tmp_path / "maps.zip", folders)
    assert [one.name for one in maps_in(tmp_path / "maps.zip", "2", tmp_path)] == ["plink.chr2.GRCh38.map"]
    on_x = [one.name for one in maps_in(tmp_path / "maps.zip", "X", tmp_path)]
    assert on_x == ["plink.chrX.GRCh38.map", "plink.chrX_par1.GRCh38.map"]
    with pytest.raises(InputError, match="no map of chromosome 1"):
        maps_in(tmp_path / "maps.zip", "1", tmp_path)


def test_families_are_linked_by_name_and_by_parents_who_are_no_samples(tmp_path):
    (tmp_path / "ped").write_text("FID IID PAT MAT\nf a 0 0\nf b 0 0\n0 c x 0\ng d x y\n0 e 0 0\n0 f 0 0\n")
    families = read_families(tmp_path / "ped")
    assert [[families[one] for one in "abcdef"].index(families[one]) for one in "abcdef"] == [0, 0, 2, 2, 4, 5]
    (tmp_path / "phase3").write_text("sample\tpop\tsuper_pop\tgender\t\t\nHG00096\tGBR\tEUR\tmale\n")
    assert read_families(tmp_path / "phase3") == {}


@pytest.mark.parametrize("size", [1, 3, 15])
def test_a_split_keeps_families_whole_and_still_holds_some_out(size):
    names = [str(index) for index in range(90)]
    split = split_samples(names, 0, {name: int(name) // size for name in names})
    for side in (split.scoring, split.tuning):
        assert len(side) == max(9, size) == size * len({index // size for index in side})


def test_the_plans_of_our_own_entries(tmp_path):
    assert [entry.name for entry in list_entries(tmp_path)] == ["1000g-grch37", ENTRY, "hgdp-1000g-grch38"]
    whole = plan_of(InstallOptions(catalogue=ENTRY), tmp_path)
    assert (len(whole.files), whole.chromosomes[0], whole.chromosomes[-1]) == (25, "22", "X")
    assert whole.files[-1].name == "1kGP_high_coverage_Illumina.chrX.filtered.SNV_INDEL_SV_phased_panel.v2.vcf.gz"
    part = plan_of(InstallOptions(catalogue=ENTRY, chromosomes="20-22, X"), tmp_path, "https://example.org/copy/")
    assert part.chromosomes == ["22", "21", "20", "X"]
    assert part.files[2].address == f"https://example.org/copy/{CHR22}"
    assert part.minutes < whole.minutes / 5
    assert part.panel_bytes < whole.panel_bytes / 5
    with pytest.raises(InputError, match="has no chromosome 'X'"):
        plan_of(InstallOptions(catalogue="hgdp-1000g-grch38", chromosomes="X"), tmp_path)
    assert "1000 Genomes at 30x" in panels(tmp_path, "install").output
    assert file_name(whole.entry.maps) in panels(tmp_path, "install", ENTRY, "--dry-run").output


OWN = """title = "Our herd"\nspecies = "cattle"\nbuild = "ARS-UCD1.2"\ncredit = "our lab"\nn_samples = 60
million_sites = 1\ndownload_gb = 1\nchromosomes = [21, 22]\n"""


def test_a_labs_own_entry_is_private_unless_it_says_otherwise(tmp_path, mirror):
    reference = mirror.folder / CHR21.replace("21", "{chromosome}")
    (tmp_path / "data" / "catalogue" / "herd.toml").write_text(f'{OWN}reference = "{reference}"')
    assert "Installed" in panels(tmp_path, "install", "herd", "--chromosomes", "22", "--missing-rate", "0-1").output
    assert "Only admins" in panels(tmp_path, "share", "herd").output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OWN, "reference: Field required"),
        (OWN + 'reference = "a.vcf"', "a file of its own name"),
        ("title =", "line|end"),
    ],
)
def test_an_unsound_entry_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "catalogue").mkdir()
    (tmp_path / "catalogue" / "herd.toml").write_text(text)
    with pytest.raises(InputError, match=rf"herd\.toml can't be used .*({cause})"):
        find_entry(tmp_path / "panels", "herd")
