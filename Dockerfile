# Two images: `--target api` is slim and has no PyTorch; `--target worker` trains, on a GPU if it is given one.
FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 STETHOS_DATA_DIR=/data HF_HOME=/data/hub
RUN useradd --uid 10001 --create-home stethos && install -d -o stethos -m 700 /data /files
WORKDIR /src
# The image's own pip has neither --group nor --only-deps.
RUN pip install pip==26.3.1
COPY pyproject.toml constraints.txt README.md ./

FROM base AS api
RUN pip install -c constraints.txt --group api
COPY . .
RUN pip install --no-deps .
USER stethos
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["stethos", "api", "--host", "0.0.0.0"]

FROM base AS worker
RUN pip install -c constraints.txt --only-deps '.[encoders]'
COPY . .
RUN pip install --no-deps .
USER stethos
WORKDIR /data
CMD ["stethos", "worker"]
