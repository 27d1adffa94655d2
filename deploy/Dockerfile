# From the project's root: docker build -f deploy/Dockerfile -t beliefscope .
FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/beliefscope \
    && /opt/beliefscope/bin/pip install --no-cache-dir --constraint constraints.txt ".[server]"

FROM python:3.12-slim
RUN useradd --uid 10001 --no-log-init --create-home beliefscope \
    && install -d -o beliefscope -g beliefscope -m 700 /data
COPY --from=build /opt/beliefscope /opt/beliefscope
# Unless BELIEFSCOPE_CLICKHOUSE names a server, the store is in /data/beliefscope.
ENV PATH=/opt/beliefscope/bin:$PATH XDG_DATA_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 4317 4318
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4318); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["beliefscope"]
CMD ["serve", "--host", "0.0.0.0"]
