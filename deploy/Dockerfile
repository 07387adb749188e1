# mpc-party and tercet, for the CPU or with the CUDA module. From the root of the checkout:
#   docker build -f deploy/Dockerfile -t tercet:0.2.0 .
#   docker build -f deploy/Dockerfile -t tercet:0.2.0-cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu
ARG BASE_IMAGE=debian:12-slim
ARG CUDA_IMAGE=nvidia/cuda:13.0.0-devel-ubuntu22.04

# Only the toolkit is taken from NVIDIA's image, so that both variants have the same system libraries.
FROM ${CUDA_IMAGE} AS toolkit

FROM ${BASE_IMAGE} AS tools-cpu

FROM ${BASE_IMAGE} AS tools-cuda
COPY --from=toolkit /usr/local/cuda/ /usr/local/cuda/
ENV PATH=/usr/local/cuda/bin:$PATH

FROM tools-${DEVICE} AS build
ARG DEVICE
ARG CUDAARCHS="75-virtual;80;90-real;100-real;120-real"
WORKDIR /src
COPY . .
RUN bash -ec 'source scripts/common.sh; build programs -DTERCET_TESTS=OFF'
RUN install -D --strip -t /out/bin build/bin/mpc-party build/bin/tercet
RUN if [ "$DEVICE" = cuda ]; then \
      install -D -t /out/lib build/lib/libtercet_cuda.so && \
      cp -P /usr/local/cuda/lib64/libcublas*.so.* /usr/local/cuda/lib64/libcurand.so.* /out/lib; \
    fi

FROM ${BASE_IMAGE} AS runtime-cpu

# NVIDIA's container runtime adds the driver's libraries.
FROM ${BASE_IMAGE} AS runtime-cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime-${DEVICE}
COPY deploy/runtime-packages.txt /usr/local/share/tercet/
COPY --from=build /out/ /usr/local/
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive xargs -a /usr/local/share/tercet/runtime-packages.txt \
      apt-get install --yes --no-install-recommends && \
    rm -rf /var/lib/apt/lists/* && \
    ldconfig
RUN groupadd --gid 10001 tercet && \
    useradd --uid 10001 --gid 10001 --home-dir /var/lib/tercet --shell /usr/sbin/nologin tercet && \
    install -d -o 10001 -g 10001 -m 700 /var/lib/tercet
USER 10001:10001
VOLUME /var/lib/tercet
EXPOSE 7000 9464
ENTRYPOINT ["mpc-party"]
CMD ["--config", "/etc/tercet/party.toml"]
