import gzip

import pytest

from genofill.example import EXAMPLE_UPLOAD


@pytest.fixture(scope="session")
def padded_vcf(tmp_path_factory):
    """The example's upload, with 8 MB of comments that make its transfer long enough to break."""
    first, rest = gzip.decompress(EXAMPLE_UPLOAD.read_bytes()).split(b"\n", 1)
    padding = b"".join(b"\n##note%d=%s" % (number, b"x" * 100_000) for number in range(80))
    path = tmp_path_factory.mktemp("upload") / "padded.vcf"
    path.write_bytes(first + padding + b"\n" + rest)
    return path


@pytest.fixture(scope="session")
def truncated_vcf(tmp_path_factory):
    path = tmp_path_factory.mktemp("upload") / "cut-short.vcf.gz"
    path.write_bytes(EXAMPLE_UPLOAD.read_bytes()[:5000])
    return path
