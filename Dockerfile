# Any image with Python 3.11 or later as `python3`, and its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/podfit
COPY . /src
RUN /opt/podfit/bin/pip install --no-cache-dir --compile --constraint /src/constraints.txt /src

FROM ${BASE_IMAGE}
# Slim images ship the standard library without bytecode, and a read-only root cannot cache any.
RUN python3 -m compileall -q -x '/tests?/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')"
COPY --from=build /opt/podfit /opt/podfit
ENV PATH=/opt/podfit/bin:/usr/local/bin:/usr/bin:/bin
# uvloop reads TLS into 256 kB and shrinks that to fit. In glibc's thread cache, the remnants
# fragment the heap.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0
# A number, so that the kubelet can verify runAsNonRoot. Any other UID works as well.
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["podfit"]
CMD ["serve"]
