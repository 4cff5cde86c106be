ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/fitserve
COPY pyproject.toml constraints.txt README.md /source/
COPY app /source/app
COPY core /source/core
RUN /opt/fitserve/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres]'

FROM ${BASE}
RUN useradd --uid 10001 fitserve && install -d -o fitserve -m 700 /data
COPY --from=build /opt/fitserve /opt/fitserve
# Numeric code is compiled into the volume, for the CPU that runs it.
ENV PATH=/opt/fitserve/bin:$PATH FITSERVE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/compiled
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=20s CMD ["python3", "-c", \
    "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=5)"]
ENTRYPOINT ["fitserve"]
CMD ["serve", "--host", "0.0.0.0", "--make-key"]
