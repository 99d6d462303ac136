FROM python:3.13-slim-trixie AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# A new volume takes its owner from the folder that it is first mounted on.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp apiplane \
 && install -d -o apiplane -g apiplane -m 700 /data /credentials \
      /members/etcd-1 /members/etcd-2 /members/etcd-3 \
      /volumes/etcd-1 /volumes/etcd-2 /volumes/etcd-3 \
      /users/runner /users/timeseries /users/loadtest
COPY requirements.txt /tmp/
RUN pip install --requirement /tmp/requirements.txt

FROM libraries AS source
COPY . /source
# Whatever the clone's umask was, the image's user must be able to read the files.
RUN chmod -R a+rX /source && pip wheel --no-deps --wheel-dir /built /source

FROM libraries
COPY --from=source /built /built
COPY --from=source /source/deploy /etc/apiplane
RUN pip install --no-deps /built/*.whl
USER 10001:10001
WORKDIR /data
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["apiplane"]
