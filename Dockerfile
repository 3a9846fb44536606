# An image that holds nothing but muster and its libraries' copyright notices. Take the file from it
# with `COPY --from=muster /muster ...`.

ARG BUILDER=debian:stable-slim
FROM $BUILDER AS build
ARG CACHE=/root/.cache/muster
WORKDIR /source
COPY ci/packages ci/
RUN ci/packages build
COPY Makefile ./
COPY vendor vendor
COPY src src
# vendor/fetch asks apt for the system's mirror, which takes its lists.
RUN { [ -d "$CACHE/sources" ] || apt-get update; } && make -j"$(nproc)" CACHE="$CACHE"

FROM scratch
COPY --from=build /source/build/muster /muster
COPY --from=build /source/build/copyright /usr/share/doc/muster/copyright
ENTRYPOINT ["/muster"]
