FROM python:3.12-slim

RUN useradd --create-home --uid 10001 rankwise
ENV PATH=/opt/rankwise/bin:$PATH NUMBA_CACHE_DIR=/home/rankwise/.numba PYTHONUNBUFFERED=1

COPY pyproject.toml constraints.txt README.md /src/
COPY app /src/app
COPY migrations /src/migrations
RUN python -m venv /opt/rankwise \
    && pip install --no-cache-dir --constraint /src/constraints.txt "/src[cluster]" \
    && rm -r /src

USER rankwise
WORKDIR /home/rankwise
# Importing the kernels compiles them, so that containers start with a warm cache.
RUN python -c "import rankwise.api.application, rankwise.worker.loop"

ENV RANKWISE_HOST=0.0.0.0
EXPOSE 8000
# Unlike urllib, http.client does not send the request to the container's `http_proxy`.
HEALTHCHECK --interval=10s --start-period=90s \
    CMD ["python", "-c", "import http.client as h, rankwise.settings as s; c = h.HTTPConnection('127.0.0.1', s.Settings().port, timeout=5); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["rankwise", "serve"]
