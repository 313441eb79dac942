# From the repository's root: docker build -f deploy/Dockerfile -t hushtally .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY shared/hushtally shared/hushtally
COPY client/hushtally client/hushtally
COPY aggregator/hushtally aggregator/hushtally
COPY simulations/hushtally simulations/hushtally
RUN python -m venv /opt/hushtally
RUN /opt/hushtally/bin/pip install --no-cache-dir '.[aggregator,sealed]'

FROM python:3.12-slim
RUN useradd --uid 10001 hushtally && install -d -o hushtally -m 750 /var/lib/hushtally
COPY --from=build /opt/hushtally /opt/hushtally
ENV HUSHTALLY_HOST=0.0.0.0
ENV HUSHTALLY_LOG_FORMAT=json
ENV HUSHTALLY_METRICS=/etc/hushtally/metrics.toml
ENV HUSHTALLY_STORE=/var/lib/hushtally/store
ENV HUSHTALLY_SPOOL=/var/lib/hushtally/spool
ENV HUSHTALLY_OUT=/var/lib/hushtally/results
USER 10001
VOLUME /var/lib/hushtally
EXPOSE 8750 8751
ENTRYPOINT ["/opt/hushtally/bin/hushtally"]
CMD ["serve"]
