#   docker build -t completer .                   the cpu engine
#   docker build -t completer:gpu --target gpu .  llama.cpp on NVIDIA GPUs
#
# Both listen on every interface, so they refuse to start without credentials and TLS. See docs/operations.md.

FROM golang:1.26 AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0

FROM source AS build-cpu
RUN go build -trimpath -o /completer ./cmd/completer && mkdir -p /root/empty/data /root/empty/tmp

FROM source AS build-gpu
RUN go build -trimpath -tags llamacpp -o /completer ./cmd/completer

FROM nvidia/cuda:12.8.1-devel-ubuntu24.04 AS llama
# This must be a build that the version of yzma in go.mod matches. See docs/models.md.
ARG LLAMA_CPP=b9222
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates cmake git
# The driver's library exists only at run time, so its symbols stay undefined here.
RUN git clone --depth 1 --branch "$LLAMA_CPP" https://github.com/ggml-org/llama.cpp /llama \
 && cmake -S /llama -B /llama/build -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON \
      -DGGML_CUDA=ON -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON \
      -DLLAMA_BUILD_COMMON=OFF -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined \
 && cmake --build /llama/build --parallel "$(nproc)"

FROM nvidia/cuda:12.8.1-runtime-ubuntu24.04 AS gpu
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libffi8 libgomp1 \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 /data
COPY --from=llama /llama/build/bin/ /opt/llama/
RUN echo /opt/llama >/etc/ld.so.conf.d/llama.conf && ldconfig
COPY --from=build-gpu /completer /completer
ENV HOME=/data COMPLETER_LISTEN=:50051 COMPLETER_HTTP=:8012 COMPLETER_ENGINE=llamacpp COMPLETER_LLAMA_LIB=/opt/llama
USER 65532:65532
VOLUME /data
EXPOSE 50051 8012
ENTRYPOINT ["/completer"]
CMD ["serve"]

FROM scratch AS cpu
COPY --from=build-cpu /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build-cpu --chown=65532:65532 /root/empty/ /
COPY --from=build-cpu /completer /completer
# Models and the SQLite store go below HOME.
ENV HOME=/data COMPLETER_LISTEN=:50051 COMPLETER_HTTP=:8012
USER 65532:65532
VOLUME /data
EXPOSE 50051 8012
ENTRYPOINT ["/completer"]
CMD ["serve"]
