# docker build --target cpu -t genofill .      or      docker build --target gpu -t genofill-gpu .
FROM python:3.11-slim-bookworm AS build-cpu
RUN pip install --no-cache-dir uv && uv venv /opt/genofill
ENV VIRTUAL_ENV=/opt/genofill UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml requirements.txt ./
RUN uv pip install -r pyproject.toml --constraints requirements.txt
COPY . .
RUN uv pip install --no-deps .

FROM build-cpu AS build-gpu
# tensorflow-cpu and tensorflow own the same files, so one must go before the other comes.
RUN uv pip uninstall tensorflow-cpu \
    && uv pip install "tensorflow[and-cuda]==$(sed -n 's/^tensorflow==\([^ ]*\).*/\1/p' requirements.txt)" \
        --constraints requirements.txt

FROM python:3.11-slim-bookworm AS runtime
RUN useradd --create-home --uid 1000 genofill && install --directory --owner genofill --mode 700 /data
ENV PATH=/opt/genofill/bin:$PATH GENOFILL_DATA_DIR=/data NUMBA_CACHE_DIR=/data/compiled
USER genofill
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["genofill", "serve", "--host", "0.0.0.0"]

FROM runtime AS gpu
COPY --from=build-gpu /opt/genofill /opt/genofill
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility TF_FORCE_GPU_ALLOW_GROWTH=true
CMD ["genofill", "worker"]

FROM runtime AS cpu
COPY --from=build-cpu /opt/genofill /opt/genofill
