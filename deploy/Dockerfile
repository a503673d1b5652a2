# Build from the repository's root: docker build -f deploy/Dockerfile -t tipcast:0.1.0 .
FROM python:3.11.17-slim-bookworm AS base

FROM base AS build
WORKDIR /usr/src/tipcast
COPY . .
RUN python -m venv /opt/tipcast
RUN /opt/tipcast/bin/pip install --no-cache-dir --constraint constraints.txt '.[s3]'
RUN /opt/tipcast/bin/python -m classifier.annotations.encoder /opt/tipcast/encoder

FROM base
RUN useradd --uid 10001 --user-group --no-create-home tipcast \
    && install --directory --owner tipcast --group tipcast /var/lib/tipcast /var/cache/tipcast
COPY --from=build /opt/tipcast /opt/tipcast
COPY deploy/entrypoint.sh deploy/generate_secrets.py /opt/tipcast/
ENV PATH=/opt/tipcast/bin:$PATH
ENV NUMBA_CACHE_DIR=/var/cache/tipcast
ENV TIPCAST_DATA_DIR=/var/lib/tipcast
ENV TIPCAST_ENCODER=/opt/tipcast/encoder
ENV TIPCAST_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/tipcast
RUN tipcast compile
EXPOSE 8000 9108
ENTRYPOINT ["sh", "/opt/tipcast/entrypoint.sh"]
CMD ["tipcast", "up"]
