"""What the forms call each option. Messages and a job's details use the same words."""

from dataclasses import dataclass, field

from genofill_core.models.registry import ARCHITECTURES, WANT_GPU, titles


@dataclass(frozen=True)
class Label:
    text: str
    hint: str | None = None  # where the option's own description speaks of the API's values
    choices: dict[str, str] = field(default_factory=dict)


LABELS = {
    "panel": Label("Panel", choices={"self": "No panel"}),
    "mode": Label("Mode", "A check is quick, and you can impute afterwards.", {"impute": "Impute", "qc": "Only check"}),
    "region": Label("Region"),
    "species": Label("Species"),
    "build": Label("Genome build"),
    "keep_weak_calls": Label("Keep weak calls"),
    "table_coding": Label("Table codes"),
    "table_missing": Label("Missing code"),
    "table_samples": Label("Samples are in", choices={"rows": "Rows", "columns": "Columns"}),
    "min_r2": Label("Minimum R²", "Leave out imputed sites whose R² is lower."),
    "output_format": Label(
        "Format",
        "A table comes back as a table, and anything else as VCF, unless you choose.",
        {"auto": "Automatic", "vcf": "VCF", "bcf": "BCF", "pgen": "PLINK 2", "table": "Table"},
    ),
    "fields": Label("Fields", "GT, and then any of DS, GP and HDS, with commas."),
    "split_chromosomes": Label("Split by chromosome"),
    "architecture": Label(
        "Architecture", choices={"auto": "Automatic"} | {name: entry.title for name, entry in ARCHITECTURES.items()}
    ),
    "models": Label("Pinned models"),
    "training_minutes": Label("Training minutes", f"The most time to train {titles(WANT_GPU, 'or')} with no panel."),
    "map": Label("Genetic maps"),
    "missing_rate": Label("Missing-rate bins"),
    "minutes": Label("Minutes"),
    "seed": Label("Seed"),
    "preset": Label("Preset", choices={"compact": "Compact", "paper": "Paper"}),
    "unphased": Label("Unphased"),
    "catalogue": Label("Catalogue entry"),
    "chromosomes": Label("Chromosomes"),
    "share_with": Label("Who may use it"),
}
