"""genofill demo"""

import shlex
import time
from pathlib import Path

import click

import genofill
from app.cli.options import data_dir_option
from app.cli.tables import echo_table
from genofill_core.models.registry import ARCHITECTURES, WANT_GPU, titles

_USER = "demo"


@click.command("demo")
@data_dir_option
def command(data_dir: Path) -> None:
    """Impute the example through a real server, and measure the result against the truth."""
    from app.cli.local_server import download, local_server, run_job
    from genofill.example import EXAMPLE_PANEL, EXAMPLE_TRUTH, EXAMPLE_UPLOAD, install_example
    from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
    from models_store.panels import panels_dir_in

    panel = install_example(panels_dir_in(data_dir)).manifest
    click.echo(
        f"The example: real genotypes from the 1000 Genomes Project, and a panel of {panel.n_samples} other samples "
        f"at {panel.n_rows:,} sites of chromosome 20.\nStarting a server in {data_dir}. The first job compiles the "
        f"kernels, and the first {titles(WANT_GPU, 'or')} job loads Keras, so those take longer."
    )
    results, rows = data_dir / "demo-results", []
    with local_server(data_dir, _USER, ["--name", "demo", "--days", "1"]) as client:
        for request in ("auto", *ARCHITECTURES):
            click.echo(f"\nUploading {EXAMPLE_UPLOAD.name} with architecture={request}")
            started, folder = time.monotonic(), results / request
            job = run_job(client, [EXAMPLE_UPLOAD], {"panel": EXAMPLE_PANEL, "architecture": request})
            download(client, job, folder)
            seconds = time.monotonic() - started
            quality = Quality.model_validate_json((folder / QUALITY_FILE).read_bytes())
            for model in quality.models:
                click.echo(f"  {model.region}  {model.id}\n    {model.why}")
            evaluation = genofill.evaluate(EXAMPLE_TRUTH, result=folder / "imputed.vcf.gz", upload=EXAMPLE_UPLOAD)
            scores = evaluation.runs[0].scores[0]
            rows.append([request, scores.hidden, f"{scores.accuracy:.2%}", scores.mse, scores.r2, f"{seconds:.1f} s"])

    click.echo("\nMeasured just now against the truth, on the genotypes that the upload lacks:")
    echo_table(["ARCHITECTURE", "GENOTYPES", "RIGHT", "MSE", "R2", "UPLOAD TO DOWNLOAD"], rows)
    click.echo(f"\nThe files are in {results}. Open {results / 'auto' / REPORT_FILE} for the report.")
    click.echo(f"To go on in the browser: {shlex.join(['genofill', 'serve', '--data-dir', str(data_dir)])}")
