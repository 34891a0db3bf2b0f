"""A made-up job, small enough to cost nothing, that passes through every kernel and fills every cache."""

from pathlib import Path

import numpy as np

from genofill.spec import SELF_PANEL, ImputeJob, ImputeOptions, InputFile

_SITES, _SAMPLES = 40, 16


def practice_job(folder: Path) -> ImputeJob:
    calls = np.random.default_rng(0).choice(["0/0", "0/1", "1/1", "./."], (_SITES, _SAMPLES), p=[0.4, 0.3, 0.2, 0.1])
    names = "\t".join(f"S{sample}" for sample in range(_SAMPLES))
    lines = ["##fileformat=VCFv4.2", f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}"]
    lines += [f"1\t{1000 * (site + 1)}\t.\tA\tC\t.\t.\t.\tGT\t" + "\t".join(row) for site, row in enumerate(calls)]
    upload = folder / "practice.vcf"
    upload.write_text("\n".join(lines) + "\n")
    return ImputeJob(
        inputs=[InputFile(path=upload, name=upload.name)],
        options=ImputeOptions(panel=SELF_PANEL),
        panels_dir=folder / "panels",
        work_dir=folder / "work",
        out_dir=folder / "out",
    )
