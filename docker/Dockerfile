FROM python:3.12-slim AS base
RUN useradd --uid 10001 --create-home earbone && install -d -o earbone /models /cache /clips /watch
ENV PATH=/opt/earbone/bin:$PATH EARBONE_MODELS=/models PYTHONUNBUFFERED=1
RUN python -m venv /opt/earbone
WORKDIR /home/earbone

FROM base AS trainer
# LightGBM needs the system's OpenMP library.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
# PyTorch's usual build brings several GB of CUDA.
ARG CUDA=""
RUN [ -n "$CUDA" ] || pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision
ARG EXTRAS=""
COPY . /src
RUN pip install --no-cache-dir "/src[train${EXTRAS:+,$EXTRAS}]"
ENV EARBONE_CACHE=/cache HF_HOME=/cache/huggingface
USER 10001
ENTRYPOINT ["earbone-train"]
CMD ["--help"]

FROM base AS build
ARG EXTRAS=""
COPY . /src
RUN pip install --no-cache-dir "/src[notify${EXTRAS:+,$EXTRAS}]"

FROM base AS service
COPY --from=build /opt/earbone /opt/earbone
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/ready', timeout=4)"]
CMD ["earbone", "serve", "--host", "0.0.0.0"]
