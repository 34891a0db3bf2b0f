import gzip

import numpy as np
import pytest

from genofill.spec import InputFile
from genofill.training.genetic_map import maps_of, read_maps
from genofill_core.errors import InputError
from genofill_core.genome.species import Genome

POINTS = [(1000, 0.0), (2000, 0.5), (4000, 0.6)]


def read(tmp_path, content, name="my.map"):
    (tmp_path / "map").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_maps([InputFile(path=tmp_path / "map", name=name)])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("pos\tchr\tcM\n", "{0}\t7\t{1}\n"),
        ("", "{0} 7  {1}\r\n"),
        ("", "7\t.\t{1}\t{0}\n"),
        ("\ufeff#chrom,position,cm\n", "7,{0},{1}\n\n"),
        ("chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "7 {0} 99 {1}\n"),
        ('"pos";"chr";"cM"\n', '"{0}";"7";"{1}"\n'),
        ("A map of chromosome seven\n\npos chr cM\n", "{0} 7 {1}\n"),
        ("Spring 2024,,\nPosition (bp),Chromosome,Map (cM)\n", "{0},7,{1}\n"),
        ("# made by hand\n# chr pos cM\n", "7 {0} {1}\n"),
        ("pos chr cM\n", "{0}\t7\t{1}\n"),
        ("", "7 rs1\t{1} {0}\n"),
        ("", "pos\tchr\tcM\n{0}\t7\t{1}\n"),
    ],
)
@pytest.mark.parametrize("save", [bytes, gzip.compress])
def test_every_layout_gives_the_same_map(tmp_path, header, line, save):
    text = header + "".join(line.format(*point) for point in reversed(POINTS))
    cm = read(tmp_path, save(text.encode()))["7"].at(np.array([500, 1500, 4000, 5000]), human=True)
    np.testing.assert_allclose(cm, [-0.1, 0.25, 0.6, 0.8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "my.map"),
        ("pos chr cM\n", "nothing else"),
        ("1000 0.1\n", "2 columns"),
        ("1000 7 0\n2000 7\n", "line 2 has 2 columns"),
        ("1000 7 0\n2000 7 nan\n", "Line 2"),
        ("1000 7 0.5\n2000 7 0.1\n", "line 2 .* lower"),
        ("7 . 0 1000\n7 . 0 2000\n", "same cM"),
        ("1 7 0\n60 7 100\n", "same genome build"),
        ("1 7 0\n60000000 7 1.1\n", "cM per Mb"),
        ("pos chr cM\n1,000 7 0\n2,000 7 1\n", "Line 2 .* '1,000'"),
        ("pos,chr,cM\n1000,7,0\n2000,7,0,5\n", "line 3 has 4 columns"),
        (b"\x89PNG\xff\xfe\0\0\n\1", "my.map"),
    ],
)
def test_an_unsound_map_is_refused_with_the_reason(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)["7"].at(np.array([1500, 1600]), human=True)


@pytest.mark.parametrize(
    "text",
    [
        "pos\tchr\tcM\n802123\t20\t3,191614\n1167715\t20\t4,251\n",
        "pos;chr;cM\n802.123;20;3,191614\n1.167.715;20;4,251\n",
        "802123 20 3,191614\n1167715 20 4,251\n",
        "802,123 20 3.191614\n1,167,715 20 4.251\n",
        'pos,chr,cM\n"802,123",20,"3,191614"\n"1,167,715",20,"4,251"\n',
        "pos\tchr\tcM\n802 123\t20\t3.191614\n1 167 715\t20\t4.251\n",
        "chr,position (Mb),cM\n20,0.802123,3.191614\n20,1.167715,4.251\n",
    ],
)
def test_numbers_however_they_are_written(tmp_path, text):
    ((name, found),) = read(tmp_path, text).items()
    assert (name, found.positions.tolist(), found.cm.tolist()) == ("20", [802123, 1167715], [3.191614, 4.251])


@pytest.mark.parametrize(
    "header", ["position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "pposition rrate gposition\n", ""]
)
def test_a_map_with_no_chromosome_takes_it_from_its_name_or_from_the_reference(tmp_path, header):
    text = header + "1000 2.5 0.0\n2000 0.5 0.5\n"
    named = read(tmp_path, text, "genetic_map_chr20_combined_b37.txt")
    assert [one and one.cm.tolist() for one in maps_of(named, ["19", "chr20"], Genome())] == [None, [0, 0.5]]
    assert maps_of(read(tmp_path, text), ["20"], Genome())[0].cm.tolist() == [0, 0.5]
    with pytest.raises(InputError, match="doesn't say which chromosome"):
        maps_of(read(tmp_path, text), ["19", "20"], Genome())


def test_maps_that_were_joined_with_their_headers(tmp_path):
    maps = read(tmp_path, "pos\tchr\tcM\n10\t19\t0\n20\t19\t1\npos\tchr\tcM\n10\t20\t0\n20\t20\t2\n")
    assert {name: one.cm.tolist() for name, one in maps.items()} == {"19": [0, 1], "20": [0, 2]}


def read_files(tmp_path, texts):
    for index, text in enumerate(texts):
        (tmp_path / f"{index}.map").write_text(text)
    return read_maps([InputFile(path=tmp_path / f"{index}.map", name=f"{index}.map") for index in range(len(texts))])


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(("par1", "par2"), [("X", "X"), ("X_PAR1", "X_PAR2"), ("XY", "PAR2")])
def test_the_maps_of_the_pars_join_that_of_x(tmp_path, par1, par2, joined):
    texts = [
        "3000000 X 0\n150000000 X 180\n",
        f"155000000 {par2} 0\n155200000 {par2} 0.3\n",
        f"100000 {par1} 0\n2000000 {par1} 20\n",
    ]
    (found,) = maps_of(read_files(tmp_path, ["".join(texts)] if joined else texts), ["chrX"], Genome())
    np.testing.assert_allclose(found.cm, [0, 20, 21, 201, 206, 206.3])


def test_the_rate_of_a_par_is_not_carried_over_the_rest_of_x(tmp_path):
    cm = read(tmp_path, "100000 X 0\n2000000 X 20\n")["X"].at(np.array([2_000_000, 12_000_000]), human=True)
    np.testing.assert_allclose(cm, [20, 30])


def test_two_maps_of_one_stretch_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"Both 0\.map and 1\.map map chromosome 7"):
        read_files(tmp_path, ["10 7 0\n30 7 1\n", "20 chr7 0\n40 chr7 1\n"])
