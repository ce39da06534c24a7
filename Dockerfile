# For amd64 and arm64. Home Assistant builds the add-on from this file too. See docs/install.md.
FROM debian:12-slim AS base
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 \
 && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
# ziglang is the C compiler for boards, and larger than all the rest.
RUN python3 -m venv /opt/rayfix \
 && /opt/rayfix/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres]" \
 && /opt/rayfix/bin/pip uninstall --yes ziglang

FROM base
COPY --from=build /opt/rayfix /opt/rayfix
RUN useradd --uid 1000 --create-home rayfix && install --directory --owner rayfix --group rayfix /data
ENV PATH=/opt/rayfix/bin:$PATH RAYFIX_USER=rayfix
WORKDIR /data
VOLUME /data
EXPOSE 8000
# Only Home Assistant sets BUILD_VERSION. Its folders are root's, so there the entry point hands them over first.
ARG BUILD_VERSION
ARG FIRST_USER=${BUILD_VERSION:+root}
USER ${FIRST_USER:-rayfix}
HEALTHCHECK --interval=30s --timeout=20s --start-period=2m CMD ["python", "-P", "-m", "rayfix.container", "health"]
ENTRYPOINT ["python", "-P", "-m", "rayfix.container"]
