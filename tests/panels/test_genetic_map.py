import gzip

import numpy as np
import pytest

from genofill.spec import InputFile
from genofill.training.genetic_map import read_maps
from genofill_core.errors import InputError

POINTS = [(1000, 0.0), (2000, 0.5), (4000, 0.6)]


def read(tmp_path, content):
    (tmp_path / "map").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_maps([InputFile(path=tmp_path / "map", name="my.map")])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("pos\tchr\tcM\n", "{0}\t7\t{1}\n"),
        ("", "{0} 7  {1}\r\n"),
        ("", "7\t.\t{1}\t{0}\n"),
        ("\ufeff#chrom,position,cm\n", "7,{0},{1}\n\n"),
        ("chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "7 {0} 99 {1}\n"),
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
        ("1000 7 0\n2000 7\n", "Line 2"),
        ("1000 7 0\n2000 7 nan\n", "Line 2"),
        ("1000 7 0.5\n2000 7 0.1\n", "line 2 .* lower"),
        ("7 . 0 1000\n7 . 0 2000\n", "same cM"),
        ("1 7 0\n60 7 100\n", "same genome build"),
        ("1 7 0\n60000000 7 1.1\n", "cM per Mb"),
        (b"\x89PNG\xff\xfe\0\0\n\1", "my.map"),
    ],
)
def test_an_unsound_map_is_refused_with_the_reason(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)["7"].at(np.array([1500, 1600]), human=True)
