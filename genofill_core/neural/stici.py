"""STICI, the split transformer of Mowlaei et al. (Nature Communications, 2025)."""

from genofill_core.neural.architecture import NeuralArchitecture
from genofill_core.neural.layers import PerSite, Tensor, layers, ops, output_initializer
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import class_count


def body(sites: Tensor, design: Design) -> Tensor:
    length, span = sites.shape[1] - 2 * design.flank, design.chunk + 2 * design.flank
    embedded = _embed(sites, design)
    chunks = [embedded[:, start : start + span] for start in range(0, length, design.chunk)]
    if design.shared_branch:  # the chunks go through it as a larger batch
        stacked = ops.reshape(ops.concatenate(chunks, axis=1), (-1, span, design.width))
        joined = ops.reshape(_branch(stacked, design, "branch"), (-1, length, 2 * design.width))
    else:
        joined = ops.concatenate([_branch(chunk, design, f"branch{i}") for i, chunk in enumerate(chunks)], axis=1)
    hidden = layers.Conv1D(design.width // 2, 5, padding="same", activation="gelu", name="head")(joined)
    return layers.Conv1D(
        class_count(design.unphased), 5, padding="same", kernel_initializer=output_initializer(design), name="output"
    )(hidden)


def _embed(sites: Tensor, design: Design) -> Tensor:
    if not design.embedding:
        return layers.Conv1D(design.width, 3, padding="same", activation="gelu", name="no_embedding")(sites)
    # On one-hot input this is an embedding table, whose gradient is a product and not a slow scatter.
    alleles = layers.Dense(design.width, use_bias=False, name="allele_embedding")(sites)
    return PerSite(0.05, name="site_embedding")(alleles)


def _branch(chunk: Tensor, design: Design, name: str) -> Tensor:
    def convolve(source: Tensor, number: int) -> Tensor:
        return _convolution_block(source, 0.99 if design.published else 0.9, f"{name}_conv{number}")

    attended = _attention_block(chunk[:, design.flank : -design.flank], chunk, design, name, "self")
    local = convolve(attended, 1)
    skip = convolve(local, 2)
    queries = convolve(layers.Dense(design.width, "gelu", name=f"{name}_dense")(local), 3)
    crossed = _attention_block(queries, attended, design, name, "cross")
    crossed = convolve(layers.Dropout(design.dropout, name=f"{name}_dropout")(crossed), 4)
    return ops.concatenate([skip, crossed], axis=-1)


def _attention_block(queries: Tensor, context: Tensor, design: Design, branch: str, kind: str) -> Tensor:
    """As published, both feed-forward layers have GELU, and cross-attention normalises its inputs, not its output."""
    name, published = f"{branch}_{kind}", design.published_attention
    heads, inputs_first = (design.heads, False) if kind == "self" else (design.cross_heads, published)

    def normalise(source: Tensor, part: str) -> Tensor:
        epsilon = 1e-6 if published and kind == "self" else 1e-3
        return layers.LayerNormalization(epsilon=epsilon, name=f"{name}_{part}")(source)

    def project(source: Tensor, role: str) -> Tensor:
        projected = layers.Dense(heads * design.head_width, name=f"{name}_{role}")(source)
        return ops.reshape(projected, (-1, source.shape[1], heads, design.head_width))

    if inputs_first:
        queries, context = normalise(queries, "query_norm"), normalise(context, "context_norm")
    found = ops.dot_product_attention(project(queries, "query"), project(context, "key"), project(context, "value"))
    merged = ops.reshape(found, (-1, queries.shape[1], heads * design.head_width))
    mixed = normalise(queries + layers.Dense(design.width, name=f"{name}_merge")(merged), "norm1")
    hidden = layers.Dense(design.width // 2, "gelu", name=f"{name}_feed1")(mixed)
    fed = mixed + layers.Dense(design.width, "gelu" if published else None, name=f"{name}_feed2")(hidden)
    return fed if inputs_first else normalise(fed, "norm2")


def _convolution_block(inputs: Tensor, momentum: float, name: str) -> Tensor:
    def convolve(source: Tensor, kernel: int, part: str) -> Tensor:
        return layers.Conv1D(inputs.shape[-1], kernel, padding="same", activation="gelu", name=f"{name}_{part}")(source)

    start = convolve(inputs, 3, "in")
    narrow = convolve(convolve(start, 5, "narrow1"), 7, "narrow2")
    wide = convolve(convolve(start, 7, "wide1"), 15, "wide2")
    merged = layers.BatchNormalization(momentum=momentum, name=f"{name}_norm1")(convolve(narrow + wide, 3, "merge"))
    last = layers.Dense(inputs.shape[-1], name=f"{name}_out")(merged)  # kernel 1, as in the authors' release
    return ops.gelu(layers.BatchNormalization(momentum=momentum, name=f"{name}_norm2")(last))


_ARCHITECTURE = NeuralArchitecture("stici", body)
cores, train, load = _ARCHITECTURE.cores, _ARCHITECTURE.train, _ARCHITECTURE.load
