# From the project's root:
#   docker build --build-context reporter=reporter --tag registry.example.com/train:1 manifests/examples/pytorch
ARG BASE=pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
FROM ${BASE}
WORKDIR /app
COPY --from=reporter ebb_reporter.py .
COPY train.py .
